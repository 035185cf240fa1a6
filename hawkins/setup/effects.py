"""One thing that setup does, described before it is done so that `--dry-run` can list it."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Effect:
    description: str
    apply: Callable[[], object] | None = None
    """None when there is nothing to do, and the description says why."""
