"""One finding of `hawkins doctor`."""

from dataclasses import dataclass
from typing import Literal, Self

from hawkins_core.errors import HawkinsError


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    status: Literal["ok", "warn", "fail", "skip"]
    detail: str
    fix: str | None = None

    @classmethod
    def failed(cls, name: str, error: HawkinsError) -> Self:
        """An error's first sentence is its cause, and the rest is the fix."""
        cause, _, fix = str(error).partition(". ")
        return cls(name, "fail", cause, fix or None)
