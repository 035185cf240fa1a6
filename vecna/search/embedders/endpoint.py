"""Embeddings from an OpenAI-compatible endpoint, such as OpenAI's, Gemini's or Ollama's."""

import json
import time
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from hawkins_core.errors import ServiceError

if TYPE_CHECKING:
    import ssl

_OPENAI = "https://api.openai.com/v1"
_QUERY_SECONDS = 4
_BATCH_SECONDS = 60
_TEXTS_A_REQUEST = 96


class Endpoint:
    def __init__(self, model: str, url: str | None, key: str | None) -> None:
        self._model, self._key = model, key
        self._is_usable = bool(url or key)
        self._url = f"{(url or _OPENAI).removesuffix('/embeddings')}/embeddings"
        self.name = f"openai:{model}"
        self.identity = f"{self.name} {self._url}"

    def embed(self, texts: Sequence[str], *, query: bool = False) -> list[list[float]]:
        if not self._is_usable:
            raise ServiceError(
                f"{self.name} needs VECNA_EMBEDDER_KEY, or VECNA_EMBEDDER_URL for another server."
            )
        seconds = _QUERY_SECONDS if query else _BATCH_SECONDS
        return [
            vector
            for start in range(0, len(texts), _TEXTS_A_REQUEST)
            for vector in self._request(texts[start : start + _TEXTS_A_REQUEST], seconds)
        ]

    @cached_property
    def _tls(self) -> "ssl.SSLContext":
        import httpx

        return httpx.create_ssl_context()

    def _request(self, texts: Sequence[str], seconds: float) -> list[list[float]]:
        import httpx

        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        asked = {"model": self._model, "input": list(texts)}
        deadline, body = time.monotonic() + seconds, bytearray()
        try:
            with httpx.stream(
                "POST", self._url, json=asked, headers=headers, timeout=seconds, verify=self._tls
            ) as reply:
                if reply.status_code != 200:  # its body may quote the key or the text
                    raise self._failure(f"answered HTTP {reply.status_code}")
                for piece in reply.iter_bytes():
                    body += piece
                    if time.monotonic() > deadline:
                        raise self._failure("answered too slowly")
        except httpx.HTTPError as error:
            raise self._failure(f"could not be reached ({type(error).__name__})") from None
        try:
            items = sorted(json.loads(body)["data"], key=lambda item: item.get("index", 0))
            return [item["embedding"] for item in items]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._failure("did not answer with embeddings") from None

    def _failure(self, what: str) -> ServiceError:
        return ServiceError(
            f"the endpoint for {self.name} {what}. Check VECNA_EMBEDDER_URL and VECNA_EMBEDDER_KEY."
        )
