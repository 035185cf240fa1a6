"""Whether finished runs slow the ledger down: 100 of them against 100,000, on SQLite and on MariaDB.

    python -m benchmarks.runs [--runs 100000] [--rounds 200] [--only sqlite|mariadb] [--json]

The finished runs are copies of real ones, with their steps and events. The two stores take turns, and the
median counts. Last, `hawkins prune` empties the large store while another process writes to it.
MariaDB is a scratch server on loopback. Both engines write to TMPDIR: set it to a real disk.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from hawkins_core.db import Database
from hawkins_core.settings import Settings
from tests.runs.copies import copy_finished_runs
from tests.support.mariadb import scratch_server
from vines.ledger import Ledger, journal_of
from vines.recovery import recover
from vines.store.queries import steps_done

ENGINES = ("sqlite", "mariadb")
FEW = 100
UNFINISHED = 10
COMMAND_ROUNDS = 7
MAX_RATIO = 1.25
MAX_PRUNE_STALL_SECONDS = 2.0
HAWKINS = Path(sys.executable).with_name("hawkins")


def plan(*steps, **keys):
    return {"objective": "Publish the release notes", "steps": list(steps), **keys}


def timed(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


class Store:
    """A ledger, and the environment that points a command at it."""

    def __init__(self, ledger, environment, starts):
        self.ledger, self.environment, self._starts = ledger, environment, starts

    def fill(self, database, finished):
        ledger = self.ledger
        collect = {"id": "collect", "run": "echo Twenty commits"}
        ledger.execute(ledger.submit(plan(collect, {"id": "publish", "run": "true"}, topic="releases")).id)
        ledger.execute(ledger.submit(plan(collect, {"id": "publish", "run": "false"})).id)
        with ledger.run("Answer a question", key="question") as run:
            for name in ("search", "draft", "send"):
                run.step(name, lambda: {"text": "What the step made"})
        copy_finished_runs(database, finished - 3)
        for _ in range(UNFINISHED):
            ledger.submit(plan({"id": "sign-off", "approval": "Publish?"}, topic="rare"))
        ledger.work(until_idle=True)

    def claim(self):
        """From a worker's first look for work until it records the step's start."""
        run = self.ledger.submit(plan({"id": "only", "run": ["true"]}))
        began = time.perf_counter()
        self.ledger.work(until_idle=True)
        return self._starts.pop(run.id) - began

    def listing(self):
        """What `hawkins runs` reads."""
        return steps_done(journal_of(self.ledger), self.ledger.runs()), self.ledger.unfinished()

    def command(self):
        return timed(subprocess.run, [HAWKINS, "runs"], env=self.environment, check=True, capture_output=True)


# The claim is last, as each one leaves another finished run.
MEASURES = {
    "idle poll": lambda store: timed(store.ledger.work, until_idle=True),
    "list query": lambda store: timed(store.listing),
    "list by topic": lambda store: timed(store.ledger.runs, topic="rare"),
    "hawkins runs": Store.command,
    "counts": lambda store: timed(store.ledger.counts),
    "recover scan": lambda store: timed(recover, store.ledger),
    "claim": Store.claim,
}


@contextmanager
def open_store(home, url, finished):
    starts = {}

    def note_start(_, event):
        if event.kind == "step_started":
            starts[event.run.id] = time.perf_counter()

    with Database(Settings.load(hawkins_home=home), url) as database:
        database.migrate()
        with Ledger(database, observers=[note_start]) as ledger:
            place = {"HAWKINS_HOME": str(home)} | ({"MARIADB_URL": url} if url else {})
            store = Store(ledger, os.environ | place, starts)
            store.fill(database, finished)
            yield store


def in_turns(measure, stores, rounds):
    """Each store's median, in milliseconds. The first turn only warms up."""
    times = {name: [] for name in stores}
    for turn in range(rounds + 1):
        for name in list(stores)[:: -1 if turn % 2 else 1]:
            times[name].append(measure(stores[name]))
    return {name: 1000 * statistics.median(taken[1:]) for name, taken in times.items()}


def prune(store):
    """No transaction can have lasted longer than the longest time in which the count of runs stood still."""
    ledger, waits, commits = store.ledger, [], {}
    write = partial(ledger.set_state, ledger.start("Write beside the pruning").id, "init")
    command = [HAWKINS, "prune", "--older-than", "0s", "--json"]
    began = time.perf_counter()
    with subprocess.Popen(command, env=store.environment, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            waits.append(timed(write))
            commits.setdefault(sum(ledger.counts().values()), time.perf_counter())
            time.sleep(0.05)
        deleted = json.loads(process.stdout.read())["runs"]
    seconds = time.perf_counter() - began
    _, *moments = commits.values()  # the first is from before the command was up
    return {
        "runs": deleted,
        "left": len(ledger.runs(states=["success", "failed"])),
        "seconds": seconds,
        "longestTransactionSeconds": max((b - a for a, b in itertools.pairwise(moments)), default=seconds),
        "longestWriteSeconds": max(waits),
    }


def compare(engine, folder, runs, rounds):
    with ExitStack() as stack:
        server = engine == "mariadb" and stack.enter_context(
            scratch_server("--innodb-buffer-pool-size=1G", "--innodb-log-file-size=512M", on_disk=True)
        )
        stores = {}
        for name, finished in (("few", FEW), ("many", runs)):
            url = server.url(server.create_database()) if server else None
            stores[name] = stack.enter_context(open_store(folder / f"{engine}-{name}", url, finished))
        times = {
            name: in_turns(measure, stores, COMMAND_ROUNDS if measure is Store.command else rounds)
            for name, measure in MEASURES.items()
        }
        return {"milliseconds": times, "prune": prune(stores["many"])}


def targets(results):
    for engine, result in results.items():
        for name, times in result["milliseconds"].items():
            ratio = times["many"] / times["few"]
            yield f"{engine}: {name}, many / few, at most {MAX_RATIO}", ratio, ratio <= MAX_RATIO
        pruned = result["prune"]
        yield f"{engine}: finished runs that prune left, at most 0", pruned["left"], not pruned["left"]
        stall = max(pruned["longestTransactionSeconds"], pruned["longestWriteSeconds"])
        name = f"{engine}: longest transaction or wait in prune, at most {MAX_PRUNE_STALL_SECONDS:g} s"
        yield name, stall, stall <= MAX_PRUNE_STALL_SECONDS


def report(results, verdicts, runs):
    for engine, result in results.items():
        print(f"{engine + ', ms':<16}{FEW:>10,}{runs:>10,}")
        for name, times in result["milliseconds"].items():
            print(f"{name:<16}{times['few']:>10.2f}{times['many']:>10.2f}")
        print(
            "prune: {runs:,} runs in {seconds:.1f} s, no transaction over {longestTransactionSeconds:.2f} s,"
            " no other write over {longestWriteSeconds:.2f} s\n".format(**result["prune"])
        )
    for name, figure, is_met in verdicts:
        print(f"{'met   ' if is_met else 'MISSED'} {name}: {figure:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # The last step deletes runs, so none of the user's own settings may apply.
        for name in list(os.environ):
            if name.upper().startswith(("HAWKINS_", "MARIADB_", "LINEAR_", "VECNA_", "VINES_", "OPENCLAW_")):
                del os.environ[name]
        os.environ.update(HOME=folder, VECNA_EMBEDDER="none")
        results = {engine: compare(engine, Path(folder), given.runs, given.rounds) for engine in given.only}
    verdicts = list(targets(results))
    if given.json:
        print(json.dumps({"results": results, "targets": verdicts}, indent=2))
    else:
        report(results, verdicts, given.runs)
    sys.exit(not all(is_met for _, _, is_met in verdicts))


if __name__ == "__main__":
    main()
