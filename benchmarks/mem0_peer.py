"""mem0 in a process of its own, since it may live in another environment, driven a JSON line at a time.

It runs with `infer=False`, its default local Qdrant, no telemetry, and MiniLM on sentence-transformers.
With `extras` it also has fastembed and spaCy, for keywords and entities. It then fetches `en_core_web_sm`,
unless that is installed.
"""

import json
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager, redirect_stdout

from benchmarks import corpus, report

_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@contextmanager
def mem0(python, folder, *, extras=False):
    """Gives a function that calls a method of `_Peer`, and returns its result and its milliseconds."""
    environment = os.environ | {"MEM0_DIR": f"{folder}/mem0", "MEM0_TELEMETRY": "False"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [python, "-m", __name__, folder, "extras" if extras else "plain"]
    with subprocess.Popen(command, env=environment, **pipes) as process:

        def call(*words):
            print(json.dumps(words), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline() or sys.exit("mem0 failed. Check --peers."))

        yield call


def _keyword_encoder(folder):
    """The encoder that mem0 would make. All that it downloads is a stop list, and spaCy's is at hand."""
    from fastembed import SparseTextEmbedding
    from mem0.utils.spacy_models import get_nlp_lemma

    if not (english := get_nlp_lemma()):  # mem0 would go on without it
        sys.exit("mem0 needs spaCy's en_core_web_sm. Install it beside mem0.")
    return SparseTextEmbedding(
        "Qdrant/bm25", specific_model_path=folder, stopwords=english.Defaults.stop_words
    )


class _Peer:
    def __init__(self, folder, extras):
        if not extras:
            sys.modules |= {"fastembed": None, "spacy": None}  # importing them fails, as on a plain install
        from mem0 import Memory

        store = {"path": f"{folder}/qdrant", "embedding_model_dims": corpus.WIDTH, "on_disk": True}
        never_called = {"api_key": "x", "openai_base_url": "http://127.0.0.1:1"}
        self._memory = Memory.from_config(
            {
                "embedder": {"provider": "huggingface", "config": {"model": _MODEL}},
                "llm": {"provider": "openai", "config": never_called},
                "vector_store": {"provider": "qdrant", "config": store},
                "history_db_path": f"{folder}/history.db",
            }
        )
        if extras:
            self._memory.vector_store._bm25_encoder = _keyword_encoder(folder)

    def fill(self, size):
        for start in range(0, size, 1_000):
            texts = list(map(corpus.text, range(start, min(start + 1_000, size))))
            payloads = [{"data": each, "text_lemmatized": each, "user_id": "ops"} for each in texts]
            vectors = corpus.random_vectors(len(texts), start).tolist()
            self._memory.vector_store.insert(vectors, payloads, [str(uuid.uuid4()) for _ in texts])

    def add(self, content, user="ops"):
        return self._memory.add(content, user_id=user, infer=False)["results"][0]["id"]

    def search(self, query, user="ops"):
        return [
            each["id"] for each in self._memory.search(query, top_k=10, filters={"user_id": user})["results"]
        ]


def _serve(peer, replies):
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        results = []
        taken = report.milliseconds(lambda: results.append(getattr(peer, method)(*arguments)))  # noqa: B023
        print(json.dumps([results[0], taken]), file=replies, flush=True)


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        _serve(_Peer(sys.argv[1], sys.argv[2] == "extras"), sys.__stdout__)
