"""Whether search finds the right memory, beside mem0 with the same model, on labelled public sets.

The sets are no part of the project. HAWKINS_SHARED names a folder with `data/retrieval/SET/`, which holds
pairs of files: NAME.fragments.jsonl in the import format, and NAME.queries.jsonl with lines of
`{"query": "…", "relevant": [fragment ids]}`. Each pair gets a new store.
"""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean

from benchmarks import load, report
from benchmarks.mem0_peer import mem0
from hawkins_core.settings import Settings
from vecna import Hive, import_file

HYBRID, KEYWORDS = "Hawkins", "Hawkins, keywords only"
LEAST_RECALL = {"locomo": {HYBRID: 0.80, KEYWORDS: 0.76}, "nl2bash": {HYBRID: 0.88, KEYWORDS: 0.79}}


def lines(path):
    return list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))


def hawkins_finds(fragments, queries, home, **settings):
    with Hive.open(f"sqlite:///{home}.db", settings=Settings.load(**settings)) as hive:
        import_file(hive, fragments)
        if hive.catch_up():
            sys.exit("the model could not be loaded")
        return [[each.fragment_id for each in hive.search(query, limit=10)] for query in queries]


def mem0_finds(fragments, queries, peer):
    ids = {peer("add", each["content"], fragments.name)[0]: each["fragmentId"] for each in lines(fragments)}
    return [[ids[found] for found in peer("search", query, fragments.name)[0]] for query in queries]


def score(source, folder, peers):
    """Recall@10 and MRR@10, by contender."""
    recalls, ranks = defaultdict(list), defaultdict(list)
    for fragments in sorted(source.glob("*.fragments.jsonl")):
        labelled = lines(fragments.with_name(fragments.name.replace(".fragments.", ".queries.")))
        queries, home = [each["query"] for each in labelled], folder / fragments.name
        answers = {
            HYBRID: hawkins_finds(fragments, queries, f"{home}-hybrid"),
            KEYWORDS: hawkins_finds(fragments, queries, f"{home}-keywords", vecna_embedder="none"),
            **{name: mem0_finds(fragments, queries, peer) for name, peer in peers.items()},
        }
        for name, results in answers.items():
            for found, label in zip(results, labelled, strict=True):
                places = [place for place, id_ in enumerate(found, 1) if id_ in label["relevant"]]
                recalls[name].append(len(places) / len(label["relevant"]))
                ranks[name].append(1 / places[0] if places else 0)
    return ({name: mean(each) for name, each in scores.items()} for scores in (recalls, ranks))


def main():
    parser = report.parser(__doc__)
    parser.add_argument("--peers", metavar="PYTHON", default=sys.executable)
    options = parser.parse_args()
    if not (shared := os.environ.get("HAWKINS_SHARED")):
        print("Skipped: HAWKINS_SHARED does not name the folder of public data sets. See --help.")
        return
    panels, targets = {}, []
    with (
        load.scratch_home() as folder,
        mem0(options.peers, folder / "plain") as plain,
        mem0(options.peers, folder / "extras", extras=True) as with_extras,
    ):
        peers = {"mem0": plain, "mem0 with extras": with_extras}
        for name, aims in LEAST_RECALL.items():
            recall, rank = score(Path(shared, "data", "retrieval", name), folder, peers)
            panels |= {f"{name}: recall@10": recall, f"{name}: MRR@10": rank}
            targets += [report.at_least(f"{name}, {who}", recall[who], least) for who, least in aims.items()]
    report.finish(options, panels, targets)


if __name__ == "__main__":
    main()
