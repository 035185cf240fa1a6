"""Whether a task is worth recording."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from hawkins_core.errors import InvalidInput

_SECONDS = 30
_DOMAINS = 2


@dataclass(frozen=True)
class Verdict:
    activate: bool
    reason: str


def triage(*, seconds: float = 0, domains: Iterable[str] = ()) -> Verdict:
    """A task deserves a run if it takes over 30 seconds or spans over two domains."""
    if not math.isfinite(seconds) or seconds < 0:
        raise InvalidInput("seconds must be a number, zero or more")
    count = len({domain.strip() for domain in domains} - {""})
    if seconds > _SECONDS:
        return Verdict(True, f"estimated {seconds:g} s is over {_SECONDS} s")
    if count > _DOMAINS:
        return Verdict(True, f"{count} domains are more than {_DOMAINS}")
    return Verdict(False, f"at most {_SECONDS} s and at most {_DOMAINS} domains")
