"""From the setting to an embedder."""

from hawkins_core.settings import Settings
from vecna.search.embedders.base import Embedder
from vecna.search.embedders.endpoint import Endpoint
from vecna.search.embedders.guard import Guard
from vecna.search.embedders.local import LocalModel


def configured(settings: Settings) -> Embedder | None:
    name = settings.vecna_embedder.strip()
    if name.lower() == "none":
        return None
    if name.startswith("openai:"):
        key = settings.vecna_embedder_key and settings.vecna_embedder_key.get_secret_value()
        return Endpoint(name.removeprefix("openai:"), settings.vecna_embedder_url, key or None)
    return LocalModel(name)


def needs_download(settings: Settings) -> bool:
    embedder = configured(settings)
    return isinstance(embedder, LocalModel) and embedder.needs_download


def prepare(settings: Settings) -> str:
    """Download the model if need be, try it, and say what search will use. Raises `ServiceError`."""
    embedder = configured(settings)
    if embedder is None:
        return "none (keyword search only)"
    (vector,) = Guard().call(lambda: embedder.embed(["ready"]))
    return f"{embedder.name} ({len(vector)} dimensions)"
