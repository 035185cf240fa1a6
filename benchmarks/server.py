"""`vecna serve` on MariaDB, against bare Starlette running the predecessor's queries on its table.

Both hold the same fragments on one scratch MariaDB, with every commit synced to disk. Hawkins has its
default settings, but no embedder for keyword search. The two take turns, and the median round counts. After
each turn, Hawkins's background work is left to finish, so that it does not slow the other. Connects so come
in bursts, which are indexed as they arrive but mostly embedded afterwards.
"""

from functools import partial

from benchmarks import bare, corpus, load, report

_MOST_A_SECOND = 5_000
# What is asked, and the least ratio that Hawkins aims for.
LOADS = {
    "recall, topic of 100": (lambda count: [load.get("/v1/recall/small")] * count, 1),
    "recall, topic of 10,000": (lambda count: [load.get("/v1/recall/large")] * count, 20),
    "keyword search": (lambda count: load.searches([corpus.COMMON_WORD], 20) * count, 5),
    "connect": (load.connects, 0.7),
}


def rate(requests, connections, seconds, server):
    replies_a_second = server.rate(requests(int(seconds * _MOST_A_SECOND)), connections, seconds)
    server.settle()
    return replies_a_second


def measure(ours, theirs, options):
    with load.hawkins(MARIADB_URL=ours) as hybrid, load.bare(theirs) as baseline:
        hybrid.warm()
        with load.hawkins(MARIADB_URL=ours, VECNA_EMBEDDER="none") as keywords:
            keywords.warm()
            yield from compare(["keyword search"], keywords, baseline, options)
        yield from compare([name for name in LOADS if name != "keyword search"], hybrid, baseline, options)


def compare(names, ours, theirs, options):
    for name in names:
        for connections in (1, 16):
            # Many short turns see through a noisy machine. Writes need long ones, to be indexed in.
            parts = 1 if name == "connect" else 4
            one_turn = partial(rate, LOADS[name][0], connections, options.seconds / parts)
            rates = report.in_turns(one_turn, {"Hawkins": ours, "bare": theirs}, options.rounds * parts)
            yield f"{name}, {connections} at once", rates, LOADS[name][1]


def main():
    parser = report.parser(__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.5)
    options = parser.parse_args()
    with load.scratch_home(), load.mariadb() as database:
        ours, theirs = (database.url(database.create_database()) for _ in range(2))
        corpus.fill(ours, options.size)
        bare.fill(theirs, options.size)
        results = list(measure(ours, theirs, options))
    report.finish(
        options,
        {f"{name} (replies/s)": rates for name, rates, _ in results},
        (report.at_least(name, rates["Hawkins"] / rates["bare"], least) for name, rates, least in results),
    )


if __name__ == "__main__":
    main()
