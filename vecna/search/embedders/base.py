"""What search needs from a model."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

Progress = Callable[[int, int], None]
"""Called with how many are done, and how many there are."""


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """For people."""

    @property
    def identity(self) -> str:
        """Differs whenever the vectors may. Only vectors of one identity are compared."""

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Any:
        """A vector for each text, as a matrix or as lists. Any exception means "not now"."""
