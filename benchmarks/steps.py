"""Durable steps a second: runs of ten no-op steps, with every commit synced to disk.

    python benchmarks/steps.py [--runs 100] [--rounds 5] [--peers PYTHON] [--only NAME ...] [--json]

Engines take turns in every round, each in a process of its own, and the median round counts. DBOS and
LangGraph come from the `benchmark` extra, or from the Python named by --peers. MariaDB and PostgreSQL are
scratch servers on loopback, in the same temporary folder as the SQLite files: set TMPDIR to a real disk.
With strace installed, fsync calls are counted in a separate pass, for the SQLite engines.
"""

import argparse
import json
import os
import re
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

STEPS = 10
WARM_UP = 5
QUIET = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false", "DO_NOT_TRACK": "1"}
TARGETS = (
    ("hawkins-sqlite", "langgraph-sqlite", 1.5),
    ("hawkins-sqlite", "dbos-sqlite", 2.0),
    ("hawkins-sqlite", "floor", 1 / 3),
    ("hawkins-mariadb", "dbos-postgres", 1.0),
)
MAX_FSYNCS = 1.3


@contextmanager
def floor(url):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
        db.execute("CREATE TABLE IF NOT EXISTS steps (run, step, output, PRIMARY KEY (run, step))")

        def one_run(key):
            for step in range(STEPS):
                db.execute("INSERT INTO steps VALUES (?, ?, ?)", (key, step, json.dumps(step)))

        yield one_run


@contextmanager
def hawkins(url):
    from hawkins_core.db import Database
    from hawkins_core.settings import Settings
    from vines import Ledger

    with Database(Settings.load(), url) as database:
        database.migrate()
    with Ledger.open(url) as ledger:

        def one_run(key):
            with ledger.run("benchmark", key=key) as run:
                for step in range(STEPS):
                    run.step(f"step-{step}", lambda step=step: step)

        yield one_run


@contextmanager
def dbos(url):
    from dbos import DBOS, SetWorkflowID

    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            db.execute("PRAGMA journal_mode=WAL")
    options = {"run_admin_server": False, "enable_otlp": False, "log_level": "ERROR"}
    DBOS(config={"name": "benchmark", "system_database_url": url, **options})

    @DBOS.step()
    def no_op(step):
        return step

    @DBOS.workflow()
    def workflow():
        for step in range(STEPS):
            no_op(step)

    def one_run(key):
        with SetWorkflowID(key):
            workflow()

    DBOS.launch()
    yield one_run
    DBOS.destroy()


@contextmanager
def langgraph(url):
    from typing import TypedDict

    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        step: int

    graph = StateGraph(State)
    graph.add_sequence([(f"step-{step}", lambda _, step=step: {"step": step}) for step in range(STEPS)])
    graph.add_edge(START, "step-0")
    with SqliteSaver.from_conn_string(url.removeprefix("sqlite:///")) as saver:
        compiled = graph.compile(checkpointer=saver)
        yield lambda key: compiled.invoke(
            {"step": 0}, {"configurable": {"thread_id": key}}, durability="sync"
        )


ENGINES = {
    "floor": floor,
    "hawkins-sqlite": hawkins,
    "langgraph-sqlite": langgraph,
    "dbos-sqlite": dbos,
    "hawkins-mariadb": hawkins,
    "dbos-postgres": dbos,
}


def measure(name, url, runs):
    with ENGINES[name](url) as one_run:
        for _ in range(WARM_UP):
            one_run(str(uuid.uuid4()))
        began, cpu = time.perf_counter(), time.process_time()
        for _ in range(runs):
            one_run(str(uuid.uuid4()))
        print(json.dumps([time.perf_counter() - began, time.process_time() - cpu]))


@contextmanager
def mariadb():
    from tests.support.mariadb import scratch_server

    with scratch_server("--innodb-flush-log-at-trx-commit=1", on_disk=True) as server:
        yield server.url(server.create_database())


@contextmanager
def postgres():
    from tests.support.processes import free_port

    control = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    if not control:
        sys.exit("dbos-postgres needs PostgreSQL's pg_ctl. Install it, or leave that engine out with --only.")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def pg_ctl(*words):
            command = [control, "-D", f"{folder}/data", "-s", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        pg_ctl("init", "-o", "-U postgres -A trust -E UTF8")
        pg_ctl("start", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
        try:
            yield f"postgresql://postgres:unused@127.0.0.1:{port}/benchmark"
        finally:
            pg_ctl("stop")


def in_child(name, url, runs, folder, peers, prefix=()):
    python = peers if name.startswith(("dbos", "langgraph")) else sys.executable
    command = [*prefix, python, __file__, "--child", name, url, "--runs", str(runs)]
    environment = os.environ | QUIET | {"HAWKINS_HOME": str(folder / "home")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{name} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def fsyncs_a_step(name, url, runs, folder, peers):
    """The calls of a longer pass less those of a shorter one, which leaves out starting and stopping."""
    counts = []
    for length in (1, 1 + runs):
        log = folder / "strace.log"
        in_child(name, url, length, folder, peers, ("strace", "-f", "-o", log, "-e", "trace=fsync,fdatasync"))
        counts.append(len(re.findall(r"sync\(", log.read_text())))
    return (counts[1] - counts[0]) / (runs * STEPS)


def compare(names, runs, rounds, peers):
    sys.path.insert(0, str(Path(__file__).parents[1]))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = {"hawkins-mariadb": mariadb, "dbos-postgres": postgres}
        urls = {
            name: stack.enter_context(servers[name]()) if name in servers else f"sqlite:///{folder / name}.db"
            for name in names
        }
        times = {name: [] for name in names}
        for turn in range(rounds):
            for name in names[:: -1 if turn % 2 else 1]:
                times[name].append(in_child(name, urls[name], runs, folder, peers))
        results = {}
        for name, measured in times.items():
            rates = [runs * STEPS / seconds for seconds, _ in measured]
            traced = name not in servers and shutil.which("strace")
            results[name] = {
                "stepsPerSecond": statistics.median(rates),
                "range": [min(rates), max(rates)],
                "cpuMsPerStep": statistics.median(cpu for _, cpu in measured) * 1000 / (runs * STEPS),
                "fsyncsPerStep": fsyncs_a_step(name, urls[name], runs, folder, peers) if traced else None,
            }
    return results


def verdicts(results):
    for ours, theirs, target in TARGETS:
        if ours in results and theirs in results:
            ratio = results[ours]["stepsPerSecond"] / results[theirs]["stepsPerSecond"]
            yield f"{ours} / {theirs} = {ratio:.2f}, at least {target:.2f}", ratio >= target
    if fsyncs := results.get("hawkins-sqlite", {}).get("fsyncsPerStep"):
        yield f"fsyncs a step = {fsyncs:.2f}, at most {MAX_FSYNCS}", fsyncs <= MAX_FSYNCS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--only", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        measure(*given.child, given.runs)
        return
    results = compare(given.only, given.runs, given.rounds, given.peers)
    met = dict(verdicts(results))
    if given.json:
        print(json.dumps({"engines": results, "targets": met}, indent=2))
    else:
        print(f"{'engine':<18}{'steps/s':>8}{'range':>14}{'CPU ms':>8}{'fsyncs':>8}")
        for name, result in results.items():
            spread = "{:.0f}-{:.0f}".format(*result["range"])
            fsyncs = f"{result['fsyncsPerStep']:.2f}" if result["fsyncsPerStep"] else "-"
            print(
                f"{name:<18}{result['stepsPerSecond']:>8.0f}{spread:>14}{result['cpuMsPerStep']:>8.2f}{fsyncs:>8}"
            )
        for claim, holds in met.items():
            print(f"{'met   ' if holds else 'MISSED'} {claim}")
    sys.exit(not all(met.values()))


if __name__ == "__main__":
    main()
