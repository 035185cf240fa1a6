"""The speed of searching and adding memory, beside mem0 with the same model.

    python benchmarks/search.py [--sizes 10000 100000] [--queries 200] [--peers PYTHON] [--json]

Fragments are 30 made-up words of Zipf-distributed English-like frequency, and queries are six words of one
fragment. Every figure is a median in milliseconds, and hybrid search includes embedding the query. mem0
(`infer=False`, its default local Qdrant, no telemetry) comes from the Python named by --peers, which also
needs sentence-transformers. It runs at 10,000 fragments and below.

Both stores are filled with random vectors in place of the model's, which would take minutes and changes no
timing; --real-vectors fills Hawkins's with the model's. Timed adds and queries always use the real model.
"""

import argparse
import http.client
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.parse
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

MODEL = "Xenova/all-MiniLM-L6-v2"
PEER_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PEER_LIMIT = 10_000
WIDTH = 384
TOKEN = "benchmark-token-for-loopback-only"
VECNA = Path(sys.executable).with_name("vecna")
SYLLABLES = [first + second for first in "bdfgklmnprstv" for second in "aeiou"]
WORDS = ["".join(parts) for parts in itertools.product(SYLLABLES, repeat=3)][::9]
# From rank 100: the commoner words of real text are stop words.
WEIGHTS = list(itertools.accumulate(1 / (rank + 100) for rank in range(len(WORDS))))


def text(number):
    return " ".join(random.Random(number).choices(WORDS, cum_weights=WEIGHTS, k=30))


def queries(size, count):
    chance = random.Random(0)
    return [" ".join(chance.sample(text(chance.randrange(size)).split(), 6)) for _ in range(count)]


def median_ms(action, inputs):
    times = []
    for each in inputs:
        began = time.perf_counter()
        action(each)
        times.append(time.perf_counter() - began)
    return statistics.median(times[len(times) // 10 :]) * 1000


class RandomVectors:
    name = identity = MODEL

    def __init__(self):
        import numpy as np

        self.random = np.random.default_rng(0)

    def embed(self, texts, *, query=False):
        return self.random.normal(size=(len(texts), WIDTH))


def fill(size, real_vectors):
    from hawkins_core.db import Database
    from vecna import Hive

    with (
        Database.open() as database,
        Hive(database, embedder=None if real_vectors else RandomVectors()) as hive,
    ):
        for start in range(0, size, 1_000):
            hive.import_batch(
                [
                    {
                        "topic": "small" if at < 20 else f"t{at % 100}",
                        "content": text(at),
                        "sourceAgent": "ops",
                    }
                    for at in range(start, min(start + 1_000, size))
                ]
            )
        if hive.catch_up():
            sys.exit("the embedder failed")


def in_process(size, count):
    from vecna import Hive

    with Hive.open() as hive:
        if hive.search("ready").mode != "hybrid":
            sys.exit("the model could not be loaded")
        return {
            "search": median_ms(lambda query: hive.search(query, limit=10), queries(size, count)),
            "add": median_ms(
                lambda content: hive.connect(topic="new", content=content, source_agent="ops"),
                [text(size + at) for at in range(count)],
            ),
        }


def one_shot(size):
    def run(arguments):
        subprocess.run([VECNA, *arguments], check=True, capture_output=True)

    return {
        "cli recall": median_ms(run, [["recall", "small"]] * 10),
        "cli search": median_ms(run, [["search", query] for query in queries(size, 10)]),
    }


@contextmanager
def serving(embedder):
    environment = os.environ | {"VECNA_AUTH_TOKEN": TOKEN, "VECNA_EMBEDDER": embedder}
    command = [VECNA, "serve", "--port", "0"]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            address = urllib.parse.urlsplit(json.loads(server.stdout.readline())["url"]).netloc
            with closing(http.client.HTTPConnection(address, timeout=600)) as connection:
                yield server.pid, connection
        finally:
            server.terminate()


def over_http(size, count, embedder, mode):
    import psutil

    with serving(embedder) as (pid, connection):

        def get(path):
            connection.request("GET", path, headers={"Authorization": f"Bearer {TOKEN}"})
            reply = connection.getresponse()
            body = reply.read()
            if reply.status != 200:
                sys.exit(f"{path}: HTTP {reply.status}")
            return body

        while json.loads(get("/v1/search?query=ready"))["mode"] != mode:
            time.sleep(1)
        searches = [f"/v1/search?limit=10&query={urllib.parse.quote(each)}" for each in queries(size, count)]
        figures = {f"http {mode}": median_ms(get, searches)}
        if mode == "keyword":
            return figures | {"http recall": median_ms(get, ["/v1/recall/small"] * count)}
        server = psutil.Process(pid)
        resident = sum(each.memory_info().rss for each in [server, *server.children(recursive=True)])
        return figures | {"server MB": resident / 1e6}


def mem0(size, count, folder):
    from mem0 import Memory

    memory = Memory.from_config(
        {
            "embedder": {"provider": "huggingface", "config": {"model": PEER_MODEL}},
            # Never called, since nothing is inferred.
            "llm": {
                "provider": "openai",
                "config": {"api_key": "x", "openai_base_url": "http://127.0.0.1:1"},
            },
            "vector_store": {
                "provider": "qdrant",
                "config": {"path": f"{folder}/qdrant", "embedding_model_dims": WIDTH, "on_disk": True},
            },
            "history_db_path": f"{folder}/history.db",
        }
    )
    vectors = RandomVectors()
    for start in range(0, size, 1_000):
        texts = [text(at) for at in range(start, min(start + 1_000, size))]
        payloads = [{"data": each, "text_lemmatized": each, "user_id": "ops"} for each in texts]
        memory.vector_store.insert(
            vectors.embed(texts).tolist(), payloads, [str(uuid.uuid4()) for _ in texts]
        )
    return {
        "mem0 search": median_ms(
            lambda query: memory.search(query, top_k=10, filters={"user_id": "ops"}), queries(size, count)
        ),
        "mem0 add": median_ms(
            lambda content: memory.add(content, user_id="ops", infer=False),
            [text(size + at) for at in range(count)],
        ),
    }


def measure(size, options, folder):
    for name in [name for name in os.environ if name.startswith(("MARIADB_", "VECNA_", "LINEAR_"))]:
        del os.environ[name]
    os.environ.update(HAWKINS_HOME=f"{folder}/home", MEM0_DIR=f"{folder}/mem0", MEM0_TELEMETRY="False")
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1")
    fill(size, options.real_vectors)
    figures = one_shot(size) if size <= 100_000 else {}
    figures |= over_http(size, options.queries, "none", "keyword")
    figures |= over_http(size, options.queries, MODEL, "hybrid")
    figures |= in_process(size, options.queries)
    if options.peers and size <= PEER_LIMIT:
        command = [options.peers, "-P", __file__, "--sizes", str(size), "--queries", str(options.queries)]
        output = subprocess.run([*command, "--as-mem0", folder], check=True, stdout=subprocess.PIPE).stdout
        figures |= json.loads(output.splitlines()[-1])
    return figures


def verdicts(results):
    """Each target that the sizes allow: its name, the figure, and whether it is met."""
    small, large, huge = (results.get(size, {}) for size in (10_000, 100_000, 1_000_000))
    for action in ("search", "add") if "mem0 add" in small else ():
        ratio = small[f"mem0 {action}"] / small[action]
        yield f"{action} at 10,000, times as fast as mem0 (at least 3)", ratio, ratio >= 3
    ceilings = []
    if small:
        ceilings += [("one-shot search / recall at 10,000", small["cli search"] / small["cli recall"], 3)]
    if large:
        ceilings += [("HTTP keyword / recall at 100,000", large["http keyword"] / large["http recall"], 3)]
        ceilings += [("server MB at 100,000", large["server MB"], 1_000)]
    if large and huge:
        ceilings += [("HTTP hybrid, 1,000,000 / 100,000", huge["http hybrid"] / large["http hybrid"], 3)]
        ceilings += [("server MB at 1,000,000", huge["server MB"], 3_000)]
    for name, figure, most in ceilings:
        yield f"{name} (at most {most:,})", figure, figure <= most


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--real-vectors", action="store_true")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--as-mem0", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_mem0:
        print(json.dumps(mem0(options.sizes[0], options.queries, options.as_mem0)))
        return 0
    results = {}
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            results[size] = measure(size, options, folder)
    targets = list(verdicts(results))
    if options.json:
        print(json.dumps({"results": results, "targets": targets}))
    else:
        for size, figures in results.items():
            print(
                f"{size:,} fragments",
                *(f"  {name:<14}{each:9.2f}" for name, each in figures.items()),
                sep="\n",
            )
        for name, figure, is_met in targets:
            print(f"{'met   ' if is_met else 'MISSED'} {name}: {figure:.2f}")
    return int(not all(is_met for *_, is_met in targets))


if __name__ == "__main__":
    sys.exit(main())
