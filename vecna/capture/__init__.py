"""Automatic memory: recall before an agent's turn, and capture after it."""

from typing import TYPE_CHECKING

from hawkins_core.lazy import exports

if TYPE_CHECKING:
    from vecna.capture.conversation import Conversation

__all__ = ["Conversation"]

__getattr__ = exports(__name__, {"Conversation": "vecna.capture.conversation"})
