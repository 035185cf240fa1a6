"""A model on this machine: a folder, or a hub model that is downloaded once."""

import logging
import re
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hawkins_core.errors import ServiceError
from vecna.search.embedders import transformers
from vecna.search.embedders.guard import Busy

Encode = Callable[[Sequence[str]], Any]

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"
_LOAD_WAIT_SECONDS = 8


class LocalModel:
    def __init__(self, name: str) -> None:
        self.name = name
        self._folder = Path(name).expanduser()
        self._is_folder = name.startswith(("/", ".", "~")) or self._folder.is_dir()
        self._encode: Encode | None = None
        self._loading = threading.Lock()

    @cached_property
    def identity(self) -> str:
        """A folder is known by its weights: it can be moved, and replacing them is noticed."""
        if not self._is_folder:
            return self.name
        samples = []
        for path in sorted(self._folder.glob("**/*")):
            if path.suffix in (".onnx", ".safetensors", ".bin") and path.is_file():
                with path.open("rb") as weights:
                    size = weights.seek(0, 2)
                    weights.seek(size // 2)
                    samples.append(f"{size} {weights.read(4096).hex()}")
        return " ".join(samples) or self.name

    @property
    def needs_download(self) -> bool:
        return not (self._is_folder or _cached(self.name) or _cached_for_transformers(self.name))

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Any:
        if re.search(r"\be5\b", self._folder.name.lower()):  # that family is trained with these prefixes
            texts = [f"{'query' if query else 'passage'}: {text}" for text in texts]
        if not self._loading.acquire(timeout=_LOAD_WAIT_SECONDS if query else -1):
            raise Busy(f"{self.name} is still loading.")
        try:
            self._encode = self._encode or self._load()
        finally:
            self._loading.release()
        return self._encode(texts)

    def _load(self) -> Encode:
        if self._is_folder and not self._folder.is_dir():
            raise ServiceError(f"there is no folder {self._folder}. Correct VECNA_EMBEDDER.")
        folder = self._folder if self._is_folder else _cached(self.name) or _download(self.name)
        if folder and (weights := _weights_in(folder)):
            from vecna.search.embedders.onnx import OnnxModel

            return OnnxModel(weights, folder / "tokenizer.json", folder / _POOLING).encode
        if not find_spec("sentence_transformers"):
            raise ServiceError(
                f"{self.name} has no ONNX weights with a tokenizer.json. {transformers.INSTALL}"
            )
        return transformers.encoder(str(self._folder) if self._is_folder else self.name)


def _weights_in(folder: Path) -> Path | None:
    present = (folder / name for name in _WEIGHTS if (folder / name).is_file())
    return next(present, None) if (folder / "tokenizer.json").is_file() else None


def _cached(name: str) -> Path | None:
    """Reads the hub's documented cache layout: importing its downloader would slow every command."""
    from huggingface_hub import constants

    model = Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"
    if not (model / "refs" / "main").is_file():
        return None
    folder = model / "snapshots" / (model / "refs" / "main").read_text().strip()
    return folder if _weights_in(folder) else None


def _cached_for_transformers(name: str) -> bool:
    if not find_spec("sentence_transformers"):
        return False
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(name, "modules.json"), str)


def _download(name: str) -> Path | None:
    """The model's folder, or None if it has no ONNX weights. The hub's client shows the progress bar."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

    def exists(file: str) -> bool:
        # Unlike a download, this does not retry for half a minute when there is no network.
        try:
            get_hf_file_metadata(hf_hub_url(name, file), timeout=5)
        except errors.HfHubHTTPError as error:
            if error.response.status_code in (403, 404):
                return False
            raise
        return True

    if _cached_for_transformers(name):
        return None
    try:
        weights = next(filter(exists, _WEIGHTS), None)
        if weights is None:
            if not exists("config.json"):
                raise ServiceError(
                    f"the model hub has no model {name} that is open to you. Correct VECNA_EMBEDDER."
                )
            return None
        logging.getLogger("hawkins").warning("Downloading the embedding model %s, once.", name)
        for extra in filter(exists, (_POOLING, f"{weights}_data")):
            hf_hub_download(name, extra)
        hf_hub_download(name, weights)
        return Path(hf_hub_download(name, "tokenizer.json")).parent
    except ServiceError:
        raise
    except Exception as error:  # the hub's client lets those of its HTTP library through
        raise ServiceError(
            f"{name} could not be downloaded ({type(error).__name__}). Run `hawkins setup` with a network,"
            " or set VECNA_EMBEDDER to a folder or to none."
        ) from None
