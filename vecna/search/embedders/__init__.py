"""The models that turn text into vectors. None of them loads anything until it first embeds."""

from vecna.search.embedders.base import Embedder
from vecna.search.embedders.choice import configured, needs_download, prepare

__all__ = ["Embedder", "configured", "needs_download", "prepare"]
