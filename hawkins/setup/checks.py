"""One finding of `hawkins doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    status: Literal["ok", "warn", "fail", "skip"]
    detail: str
    fix: str | None = None
