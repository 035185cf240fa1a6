"""When a server may embed. The model takes every core, so a burst of writes goes first."""

import time
from collections.abc import Callable

_BURST = 100
"""Writes a second."""
_LONGEST_WAIT_SECONDS = 10


class Pace:
    def __init__(self, timer: Callable[[], float] = time.monotonic) -> None:
        self._timer = timer
        self._writes = 0
        self._asked = self._allowed = timer()

    def note_write(self) -> None:
        self._writes += 1

    def may_embed(self) -> bool:
        """Judged by the writes since it was last asked. A burst that goes on still leaves it a turn."""
        now = self._timer()
        is_burst = self._writes > max(_BURST * (now - self._asked), 1)
        self._writes, self._asked = 0, now
        if is_burst and now - self._allowed < _LONGEST_WAIT_SECONDS:
            return False
        self._allowed = now
        return True
