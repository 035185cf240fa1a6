"""Driving the real OpenClaw, in an environment from which it reaches nothing beyond loopback."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress

import httpx
import psutil

from hawkins_core.predecessor import PLUGIN_ID
from tests.support.processes import BIN, free_port, wait_until

_SWITCHES = (
    "OPENCLAW_NO_AUTO_UPDATE DO_NOT_TRACK OPENCLAW_OFFLINE OPENCLAW_DISABLE_BONJOUR OPENCLAW_NO_RESPAWN"
    " OPENCLAW_SKIP_CHANNELS OPENCLAW_SKIP_CRON OPENCLAW_SKIP_GMAIL_WATCHER OPENCLAW_SKIP_CANVAS_HOST"
)
_TOKEN = "test-only"
# Inside an agent's shell OpenClaw refuses to dispatch, on purpose. That is passed on, not hidden from it.
_GUARD = {name: value for name, value in os.environ.items() if name == "OPENCLAW_SHELL"}


def _config(port, model_url):
    model = {"id": "m", "name": "m", "contextWindow": 200_000}
    provider = {"baseUrl": model_url, "apiKey": "x", "api": "openai-completions", "models": [model]}
    return {
        "update": {"checkOnStart": False},
        "telemetry": {"enabled": False},
        "discovery": {"mdns": {"mode": "off"}},
        "gateway": {
            "mode": "local",
            "bind": "loopback",
            "port": port,
            "controlUi": {"enabled": False},
            "auth": {"mode": "token", "token": _TOKEN},
            "http": {"endpoints": {"chatCompletions": {"enabled": True}}},
        },
        "plugins": {
            "allow": [PLUGIN_ID],
            "slots": {"memory": "none"},
            "entries": {PLUGIN_ID: {"config": {"autoRecovery": True, "vecna": {"dedupWindowMinutes": 5}}}},
        },
        "models": {"catalogRefresh": {"enabled": False}, "providers": {"test": provider}},
        "agents": {"defaults": {"model": {"primary": "test/m"}, "heartbeat": {"every": "0m"}}},
    }


class Host:
    def __init__(self, install, scratch, model):
        self.scratch, self.model, self.port = scratch, model, free_port()
        self.state, self.log = scratch / ".openclaw", scratch / "gateway.log"
        self.env = dict.fromkeys(_SWITCHES.split(), "1") | _GUARD
        self.env |= {
            "PATH": f"{install / 'bin'}:{BIN}:/usr/bin:/bin",
            "HOME": str(scratch),
            "TMPDIR": str(scratch / "tmp"),
            "OPENCLAW_STATE_DIR": str(self.state),
            "AWS_EC2_METADATA_DISABLED": "true",
            "VECNA_EMBEDDER": "none",
            "LINEAR_API_URL": "http://127.0.0.1:1/graphql",
        }
        for folder in (self.state, scratch / "tmp"):
            folder.mkdir(mode=0o700)
        (self.state / "openclaw.json").write_text(json.dumps(_config(self.port, model.url)))

    def run(self, *argv, status=0):
        done = subprocess.run(argv, env=self.env, cwd=self.scratch, capture_output=True, encoding="utf-8")
        assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def install_predecessor(self):
        """An empty plugin under its id, recorded by the host's own installer."""
        (folder := self.scratch / "predecessor").mkdir()
        package = {"name": PLUGIN_ID, "version": "2.1.2", "openclaw": {"extensions": ["./index.mjs"]}}
        (folder / "package.json").write_text(json.dumps(package))
        (folder / "openclaw.plugin.json").write_text(json.dumps({"id": PLUGIN_ID, "configSchema": {}}))
        (folder / "index.mjs").write_text(f"export default {{id: '{PLUGIN_ID}', register() {{}}}};")
        self.run("openclaw", "plugins", "install", folder, "--force", "--accept-capabilities")

    @contextmanager
    def gateway(self):
        headers = {"Authorization": f"Bearer {_TOKEN}"}
        url = f"http://127.0.0.1:{self.port}"
        with (
            self.log.open("w") as log,
            httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False) as self.http,
            psutil.Popen(
                ["openclaw", "gateway", "run"], env=self.env, cwd=self.scratch, stdout=log, stderr=log
            ) as self.process,
        ):
            try:
                wait_until(self._is_ready, timeout=400)
                yield
            finally:
                family = [self.process, *self.process.children(recursive=True)]
                for process in family:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success and "unfinished runs" in self.log.read_text()

    def server(self):
        """The Hawkins server that this gateway started."""
        (found,) = (each for each in self.process.children(recursive=True) if "serve" in each.cmdline())
        return found

    def tool(self, name, agent="main", **arguments):
        body = {"tool": name, "args": arguments, "sessionKey": f"agent:{agent}:tools"}
        reply = self.http.post("/tools/invoke", json=body)
        assert reply.is_success, reply.text
        return json.loads(reply.json()["result"]["content"][0]["text"])

    def turn(self, agent, session, text):
        """Everything that the model was sent in a turn that completed."""
        self.model.requests.clear()
        reply = self.http.post(
            "/v1/chat/completions",
            headers={"x-openclaw-session-key": f"agent:{agent}:{session}"},
            json={"model": f"openclaw/{agent}", "messages": [{"role": "user", "content": text}]},
        )
        assert reply.is_success, reply.text
        assert reply.json()["choices"][0]["message"]["content"] == self.model.answer
        return json.dumps(self.model.requests)
