"""What ten times the memory costs: `vecna serve` on MariaDB with 100,000 and 1,000,000 fragments.

The stored vectors are random. Queries and new fragments go through the real model. Each server first starts
with no index, and is asked to recall and connect while it builds one. Then it starts again with its index,
and the two take turns on one connection each. The median counts.
"""

import itertools
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from benchmarks import corpus, load, report

_A_TURN = 50
_RECALL = load.get("/v1/recall/small")


def cold_start(url):
    """The seconds until its first search is answered, and how recall and connect fare meanwhile."""
    recalls, connects = [], []
    with load.hawkins(MARIADB_URL=url) as server, ThreadPoolExecutor(1) as pool:
        warming = pool.submit(report.milliseconds, server.warm)
        while not warming.done():
            recalls.append(report.milliseconds(server.send, [_RECALL]))
            connects.append(report.milliseconds(server.send, load.connects(1)))
            time.sleep(0.2)
        return {
            "warm-up with no index (s)": warming.result() / 1000,
            "recall while warming, median (ms)": statistics.median(recalls),
            "connect while warming, median (ms)": statistics.median(connects),
            "the slowest of those (ms)": max(recalls + connects),
            "peak memory, first start (MB)": server.peak_megabytes(),
        }


def one_shot(url, query):
    command, environment = [load.VECNA, "search", query], os.environ | {"MARIADB_URL": url}
    return (
        report.milliseconds(subprocess.run, command, env=environment, check=True, capture_output=True) / 1000
    )


def latency(requests):
    def one_turn(server):
        taken = 1000 / server.rate(requests(), 1, float("inf"))
        server.settle()
        return taken

    return one_turn


def measure(urls, smallest, rounds):
    starts = {name: cold_start(url) for name, url in urls.items()}
    panels = {title: {name: starts[name][title] for name in urls} for title in next(iter(starts.values()))}
    queries = iter(corpus.queries(smallest, 2 * (rounds + 1) * _A_TURN + 8))
    panels["one-shot vecna search (s)"] = report.in_turns(lambda url: one_shot(url, next(queries)), urls, 2)
    with ExitStack() as stack:
        servers, restarts = {}, {}
        for name, url in urls.items():
            servers[name] = stack.enter_context(load.hawkins(MARIADB_URL=url))
            restarts[name] = report.milliseconds(servers[name].warm) / 1000
        loads = {
            "recall (ms)": lambda: [_RECALL] * _A_TURN,
            "hybrid search (ms)": lambda: load.searches(itertools.islice(queries, _A_TURN), 10),
            "connect (ms)": lambda: load.connects(_A_TURN),
        }
        timed = {
            title: report.in_turns(latency(each), servers, rounds // 3 if "connect" in title else rounds)
            for title, each in loads.items()
        }
        memory = {name: server.peak_megabytes() for name, server in servers.items()}
    return timed | {"peak memory (MB)": memory, "warm-up with its index (s)": restarts} | panels


def targets(panels, small, large):
    for title, most in (("recall (ms)", 1.5), ("connect (ms)", 1.5), ("hybrid search (ms)", 3)):
        ratio = panels[title][large] / panels[title][small]
        yield report.at_most(f"{title.removesuffix(' (ms)')}, {large} / {small}", ratio, most)
    peak = max(figures[large] for title, figures in panels.items() if title.startswith("peak memory"))
    yield report.at_most(f"the server's MB at {large}", peak, 3_000)


def main():
    parser = report.parser(__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[100_000, 1_000_000])
    parser.add_argument("--rounds", type=int, default=41)
    options = parser.parse_args()
    with load.scratch_home(), load.mariadb() as database:
        urls = {f"{size:,}": database.url(database.create_database()) for size in options.sizes}
        for url, size in zip(urls.values(), options.sizes, strict=True):
            corpus.fill(url, size)
        panels = measure(urls, options.sizes[0], options.rounds)
    report.finish(options, panels, targets(panels, *urls))


if __name__ == "__main__":
    main()
