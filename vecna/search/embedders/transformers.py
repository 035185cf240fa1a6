"""Models that need the `transformers` extra: embedders without ONNX weights, and rerankers."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from hawkins_core.errors import ServiceError

INSTALL = "Install the extra, in Hawkins's checkout: pip install '.[transformers]'."


def encoder(name: str) -> Callable[[Sequence[str]], Any]:
    model, lock = _load("SentenceTransformer", name), threading.Lock()

    def encode(texts: Sequence[str]) -> Any:
        with lock:
            return model.encode(list(texts), show_progress_bar=False)

    return encode


class Reranker:
    def __init__(self, name: str) -> None:
        self._name = name
        self._model: Any = None
        self._lock = threading.Lock()

    def judge(self, query: str, texts: list[str]) -> list[float]:
        with self._lock:
            if self._model is None:
                self._model = _load("CrossEncoder", self._name)
            verdicts = self._model.predict([(query, text) for text in texts], show_progress_bar=False)
        return [float(verdict) for verdict in verdicts]


def _load(kind: str, name: str) -> Any:
    try:
        import sentence_transformers
    except ImportError:
        raise ServiceError(f"{name} needs sentence-transformers. {INSTALL}") from None
    try:
        return getattr(sentence_transformers, kind)(name)
    except (OSError, ValueError) as error:
        raise ServiceError(
            f"{name} could not be loaded ({type(error).__name__}). Check its name and the network."
        ) from None
