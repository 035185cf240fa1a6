"""Mirroring runs to Linear through an outbox, so that the ledger never waits for it.

`recording` turns each event into writes, in the event's own transaction. `draining` sends them later, one
run at a time and in order. Every new issue and comment has its id from the start, so a write can be repeated.
"""

from typing import TYPE_CHECKING

from hawkins_core.lazy import exports

if TYPE_CHECKING:
    from vines.linear.mirror.background import Mirror

__all__ = ["Mirror"]
__getattr__ = exports(__name__, {"Mirror": "vines.linear.mirror.background"})
