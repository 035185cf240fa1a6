"""Stand-ins for embedding models, and short ways to fill and ask a hive."""

import json
import re
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_SYNONYMS = {"automobile": "car", "physician": "doctor"}


class ConceptEmbedder:
    """A bag of words that knows two synonyms. Each name puts words in other dimensions."""

    def __init__(self, name="concepts", width=256):
        self.name = self.identity = name
        self.width = width
        self.seen = []
        self.refuses = lambda texts: False

    def embed(self, texts, *, query=False):
        if self.refuses(texts):
            raise RuntimeError(f"cannot embed {texts}")
        self.seen += texts
        vectors = [[0.0] * self.width for _ in texts]
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"\b(?!the\b|what\b|for\b|that\b)\w{3,}", text.lower()):
                vector[zlib.crc32(f"{_SYNONYMS.get(word, word)}{self.name}".encode()) % self.width] = 1.0
        return vectors


@contextmanager
def endpoint():
    """An OpenAI-compatible server on loopback. Set `.reply` to a status and a body to make it fail."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, self.headers["Authorization"], asked["model"]))
            vectors = enumerate(ConceptEmbedder().embed(asked["input"]))
            data = [{"object": "embedding", "index": at, "embedding": vector} for at, vector in vectors]
            status, body = server.reply or (200, json.dumps({"object": "list", "data": data[::-1]}))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply = [], None
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def store(hive, content, **options):
    return hive.connect(**{"topic": "notes", "source_agent": "ops", "content": content} | options).fragment


def load(hive, contents, **fields):
    """Each is a text, or the fields of a line to import."""
    usual = {"topic": "notes", "sourceAgent": "ops"} | fields
    lines = [usual | (each if isinstance(each, dict) else {"content": each}) for each in contents]
    for start in range(0, len(lines), 500):
        hive.import_batch(lines[start : start + 500])


def found(hive, query, **options):
    return [fragment.content for fragment in hive.search(query, **options)]
