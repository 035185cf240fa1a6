"""Servers on loopback, and a client that is light enough to load them from the same two cores."""

import json
import os
import random
import re
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import psutil

from benchmarks import corpus
from tests.support.mariadb import scratch_server
from tests.support.processes import free_port, wait_until

VECNA = Path(sys.executable).with_name("vecna")
_OUR_SETTINGS = ("HAWKINS_", "LINEAR_", "MARIADB_", "OPENCLAW_", "VECNA_", "VINES_")
_TOKEN = "benchmark-token-for-loopback-only"
_HEAD = f"HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {_TOKEN}\r\n"
_LENGTH = re.compile(rb"content-length: (\d+).*?\r\n\r\n", re.DOTALL)


def get(path):
    return f"GET {path} {_HEAD}\r\n".encode()


def searches(queries, limit):
    return [get(f"/v1/search?limit={limit}&query={quote(query)}") for query in queries]


def connects(count):
    """Each stores a new fragment."""
    texts = (corpus.text(random.getrandbits(64)) for _ in range(count))
    bodies = (json.dumps({"topic": "new", "content": text, "source_agent": "ops"}) for text in texts)
    head = f"POST /v1/connect {_HEAD}Content-Type: application/json\r\n"
    return [f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode() for body in bodies]


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    _has_written: bool = False

    def send(self, requests, connections=1, seconds=float("inf")):
        """Keep that many in flight until they or the time run out. Gives each reply's body."""
        pending, bodies, deadline = iter(requests), [], time.perf_counter() + seconds
        with selectors.DefaultSelector() as waiting, ExitStack() as stack:

            def send_next(link):
                if time.perf_counter() < deadline and (request := next(pending, None)):
                    link.sendall(request)
                    self._has_written |= request.startswith(b"POST")
                else:
                    waiting.unregister(link)

            for _ in range(connections):
                link = stack.enter_context(socket.create_connection(("127.0.0.1", self.port)))
                waiting.register(link, selectors.EVENT_READ, bytearray())
                send_next(link)
            while waiting.get_map():
                for key, _ in waiting.select():
                    if (body := _receive(key.fileobj, key.data)) is not None:
                        bodies.append(body)
                        send_next(key.fileobj)
        return bodies

    def rate(self, requests, connections, seconds):
        """Replies a second."""
        began = time.perf_counter()
        return len(self.send(requests, connections, seconds)) / (time.perf_counter() - began)

    def ask(self, path):
        return json.loads(self.send([get(path)])[0])

    def warm(self):
        """Wait until it searches with all that it has."""
        notice = self.ask("/v1/search?query=ready").get("notice", "")
        if "keyword only:" in notice and "is none" not in notice:
            sys.exit(notice)

    def settle(self):
        """Wait until it has finished its background work, which would slow whatever is measured next."""
        process = psutil.Process(self.process.pid)
        while process.cpu_percent(0.2) > 10 or (self._has_written and process.cpu_percent(1.2) > 10):
            pass
        self._has_written = False

    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def _receive(link, received):
    if not (data := link.recv(65_536)):
        sys.exit("the server closed a connection")
    received += data
    if not (head := _LENGTH.search(received)) or len(received) < head.end() + int(head[1]):
        return None
    if received[9:10] != b"2":
        sys.exit(f"the server answered: {received.decode()}")
    body = bytes(received[head.end() :])
    received.clear()
    return body


@contextmanager
def _serving(command, environment):
    port = free_port()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, str(port)], env=os.environ | environment, **quiet) as process:
        try:
            wait_until(lambda: _listens(port))
            yield Server(process, port)
        finally:
            process.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def hawkins(**environment):
    return _serving([VECNA, "serve", "--port"], {"VECNA_AUTH_TOKEN": _TOKEN} | environment)


def bare(url):
    return _serving([sys.executable, "-m", "benchmarks.bare", url], {})


@contextmanager
def scratch_home():
    """A folder for this run, and an environment that points at none of the user's own data."""
    for name in [name for name in os.environ if name.startswith(_OUR_SETTINGS)]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HAWKINS_HOME=f"{folder}/home", HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1")
        yield Path(folder)


def mariadb():
    """With every commit synced to disk, and room to cache a million fragments."""
    options = (
        "--innodb-flush-log-at-trx-commit=1",
        "--innodb-buffer-pool-size=4G",
        "--innodb-log-file-size=1G",
    )
    return scratch_server(*options, on_disk=True)
