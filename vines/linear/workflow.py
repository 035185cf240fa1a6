"""Choosing one of a team's workflow states, which every team names in its own way."""

import re
from collections.abc import Mapping, Sequence

from vines.linear.models import TeamState

_TYPES = {
    "backlog": ("backlog",),
    "todo": ("unstarted", "backlog"),
    "in_progress": ("started",),
    "in_review": ("started",),
    "done": ("completed",),
    "canceled": ("canceled",),
    "duplicate": ("duplicate", "canceled"),
}


def choose_state(name: str, states: Sequence[TeamState], saved: Mapping[str, str | None]) -> TeamState | None:
    """The state that linear.json gives for `name`, else the one so named, else the first of its type."""
    wanted = _folded(name)
    saved_ids = [id_ for key, id_ in saved.items() if _folded(key) == wanted]
    ordered = sorted(states, key=lambda state: state.position)
    candidates = [
        *(state for state in ordered if state.id in saved_ids),
        *(state for state in ordered if _folded(state.name) == wanted or state.id == name),
        *(state for type_ in _TYPES.get(wanted, ()) for state in ordered if state.type == type_),
    ]
    return candidates[0] if candidates else None


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold()).replace("cancelled", "canceled")
