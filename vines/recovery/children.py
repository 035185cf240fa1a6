"""Reading progress off a parent's child tickets. It is a hint: only the ledger proves that a step ran."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from vines.linear.models import Issue

_CLOSED = ("completed", "canceled", "duplicate")


@dataclass(frozen=True, slots=True)
class Child:
    id: str
    identifier: str
    title: str
    state_name: str
    url: str
    parent_id: str | None

    def to_json(self) -> dict[str, object]:
        return {
            "id": self.id,
            "identifier": self.identifier,
            "title": self.title,
            "stateName": self.state_name,
            "url": self.url,
            "parentId": self.parent_id,
        }


def last_and_next(
    children: Sequence[Issue], positions: Mapping[str, int], done_state_names: Collection[str]
) -> tuple[Child | None, Child | None]:
    """The last completed child and the first open one. Steps' tickets go first, in the plan's order."""
    done_names = {name.strip().casefold() for name in done_state_names}
    last = first_open = None
    for child in sorted(children, key=lambda child: positions.get(child.id, float("inf"))):
        if child.state.type == "completed" or child.state.name.casefold() in done_names:
            last = child
        elif child.state.type not in _CLOSED:
            first_open = first_open or child
    return _child(last), _child(first_open)


def _child(issue: Issue | None) -> Child | None:
    if issue is None:
        return None
    parent_id = issue.parent.id if issue.parent else None
    return Child(issue.id, issue.identifier, issue.title, issue.state.name, issue.url, parent_id)
