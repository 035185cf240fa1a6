"""Talking to automatic memory, and a chat model that follows a script."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from vecna.capture import Conversation


def talk(hive, session="s1", agent="main"):
    return Conversation(hive.as_agent(agent), session)


def exchange(user, assistant=None):
    return [{"role": "user", "content": user}, {"role": "assistant", "content": assistant}]


def facts(hive):
    return [each.content for each in hive.export() if each.kind != "turn"]


def turns(hive):
    return [each.content for each in hive.export() if each.kind == "turn"]


@contextmanager
def chat_model(answer="Done."):
    """An OpenAI-compatible endpoint on loopback. Change `.answer` or `.status`, and read `.requests`."""
    model = SimpleNamespace(answer=answer, status=200, requests=[], authorization=None)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            model.requests.append(request)
            model.authorization = self.headers["authorization"]
            message = {"role": "assistant", "content": model.answer}
            if request.get("stream"):
                parts = [{"delta": message}, {"delta": {}, "finish_reason": "stop"}]
                chunks = [json.dumps({"id": "1", "choices": [{"index": 0, **part}]}) for part in parts]
                body, kind = "".join(f"data: {each}\n\n" for each in [*chunks, "[DONE]"]), "text/event-stream"
            else:
                choice = {"index": 0, "message": message, "finish_reason": "stop"}
                body, kind = json.dumps({"id": "1", "choices": [choice]}), "application/json"
            self.send_response(model.status)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        model.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()
