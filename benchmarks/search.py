"""The speed of searching and adding memory on SQLite, beside mem0 with the same model.

Queries are six words of one fragment. The stores are filled with random vectors, and timed searches embed
their query with the real model. Contenders take turns of twenty calls, and the median counts. mem0 comes
from the `benchmark` extra, or from the Python named by --peers.
"""

import itertools
import os
import statistics
import subprocess
import sys

from benchmarks import corpus, load, report
from benchmarks.mem0_peer import mem0
from vecna import Hive

SMALL, LARGE = 10_000, 100_000
_A_TURN = 20


def turns(contenders, inputs, rounds):
    """Each contender takes an input, and gives the milliseconds that it spent."""
    inputs = iter(inputs)
    return report.in_turns(
        lambda call: statistics.median(map(call, itertools.islice(inputs, _A_TURN))), contenders, rounds
    )


def against_mem0(folder, options):
    with Hive.open() as hive, mem0(options.peers, folder) as peer:
        peer("fill", SMALL)
        if hive.search("ready").mode != "hybrid":
            sys.exit("the model could not be loaded")
        searchers = {
            "Hawkins": lambda query: report.milliseconds(hive.search, query, limit=10),
            "mem0": lambda query: peer("search", query)[1],
        }
        adders = {
            "Hawkins": lambda text: report.milliseconds(
                hive.connect, topic="t", content=text, source_agent="a"
            ),
            "mem0": lambda text: peer("add", text)[1],
        }
        return {
            "search at 10,000 (ms)": turns(searchers, corpus.queries(SMALL, 10_000), options.rounds),
            "add at 10,000 (ms)": turns(adders, map(corpus.text, itertools.count(SMALL)), options.rounds),
        }


def one_shot(rounds):
    def run(arguments):
        return report.milliseconds(subprocess.run, [load.VECNA, *arguments], check=True, capture_output=True)

    commands = {"vecna recall": ["recall", "small"], "vecna search": ["search", *corpus.queries(SMALL, 1)]}
    return report.in_turns(run, commands, rounds)


def over_http(rounds):
    with load.hawkins(VECNA_EMBEDDER="none") as keywords, load.hawkins() as hybrid:
        keywords.warm()
        hybrid.warm()
        queries = iter(corpus.queries(LARGE, 2 * (rounds + 1) * 100))
        loads = {
            "recall": (hybrid, lambda: [load.get("/v1/recall/small")] * 100),
            "keyword search": (keywords, lambda: load.searches(itertools.islice(queries, 100), 10)),
            "hybrid search": (hybrid, lambda: load.searches(itertools.islice(queries, 100), 10)),
        }
        times = report.in_turns(lambda pair: 1000 / pair[0].rate(pair[1](), 1, float("inf")), loads, rounds)
        return times, hybrid.peak_megabytes()


def fresh_store(home, size):
    os.environ["HAWKINS_HOME"] = str(home)
    corpus.fill(None, size)


def main():
    parser = report.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--peers", metavar="PYTHON", default=sys.executable)
    options = parser.parse_args()
    with load.scratch_home() as folder:
        fresh_store(folder / "small", SMALL)
        commands = one_shot(options.rounds)
        panels = against_mem0(folder, options)
        fresh_store(folder / "large", LARGE)
        http, megabytes = over_http(4 * options.rounds)
        large_commands = one_shot(options.rounds)
    targets = [
        *(
            report.at_least(f"mem0 / Hawkins, {name}", t["mem0"] / t["Hawkins"], 3)
            for name, t in panels.items()
        ),
        report.at_most(
            "one-shot search / recall at 10,000", commands["vecna search"] / commands["vecna recall"], 3
        ),
        report.at_most("HTTP keyword search / recall at 100,000", http["keyword search"] / http["recall"], 3),
        report.at_most("the server's MB at 100,000", megabytes, 1_000),
    ]
    panels["with no server at 10,000 (ms)"] = commands
    panels["with no server at 100,000 (ms)"] = large_commands
    panels["over HTTP at 100,000 (ms)"] = http
    report.finish(options, panels, targets)


if __name__ == "__main__":
    main()
