"""A fragment: one piece of memory, and its JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self

from hawkins_core.clock import format_time

KINDS = ("fact", "preference", "decision", "entity", "procedure", "note")
TURN = "turn"
"""The kind of a transcript's turns, which search finds and topic recall leaves out."""
DEFAULT_NAMESPACE = "default"
OPERATOR = "operator"
"""The `changed_by` of a version that no agent made."""

Scope = Literal["fleet", "private"] | tuple[str, ...]
"""Every agent, the author alone, or the author and the agents named."""

_JSON_NAMES = {
    "fragment_id": "fragmentId",
    "topic": "topic",
    "sub_topic": "subTopic",
    "content": "content",
    "source_agent": "sourceAgent",
    "importance": "importance",
    "linear_ticket_ref": "linearTicketRef",
    "is_deprecated": "isDeprecated",
    "created_at": "createdAt",
    "kind": "kind",
    "scope": "scope",
    "project": "project",
    "user": "user",
    "thread": "thread",
    "expires_at": "expiresAt",
}
_JSON_NAMES_WHEN_SET = {
    "source": "source",
    "origin": "origin",
    "supersedes": "supersedes",
    "superseded_by": "supersededBy",
    "changed_by": "changedBy",
    "reason": "reason",
    "held_reason": "heldReason",
    "score": "score",
    "explanation": "explanation",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Fragment:
    fragment_id: str
    topic: str
    sub_topic: str | None = None
    content: str
    source_agent: str
    importance: int = 3
    linear_ticket_ref: str | None = None
    is_deprecated: bool = False
    created_at: datetime
    kind: str = "fact"
    scope: Scope = "fleet"
    project: str = DEFAULT_NAMESPACE
    user: str = DEFAULT_NAMESPACE
    thread: str | None = None
    expires_at: datetime | None = None
    source: str | None = None
    """The file that it was indexed from."""
    origin: Mapping[str, Any] | None = field(default=None, hash=False)
    """What it was derived from, such as the `turns` of a transcript."""
    supersedes: str | None = None
    superseded_by: str | None = None
    changed_by: str | None = None
    """Who made this version, where it is not the first."""
    reason: str | None = None
    held_reason: str | None = None
    """Why it waits for review. Until then no recall or search returns it."""
    score: float | None = field(default=None, compare=False)
    """Its relevance, in the results of a search."""
    explanation: Mapping[str, Any] | None = field(default=None, compare=False)
    number: int = field(default=0, compare=False, repr=False)
    """Its row in its database. Left out of JSON, since gaps would count what the reader may not see."""

    def is_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def to_json(self) -> dict[str, Any]:
        body = {key: getattr(self, name) for name, key in _JSON_NAMES.items()}
        body["createdAt"] = format_time(self.created_at)
        body["expiresAt"] = self.expires_at and format_time(self.expires_at)
        if not isinstance(self.scope, str):
            body["scope"] = list(self.scope)
        for name, key in _JSON_NAMES_WHEN_SET.items():
            if (value := getattr(self, name)) is not None:
                body[key] = value
        return body

    @classmethod
    def from_json(cls, body: Mapping[str, Any]) -> Self:
        """The inverse of `to_json`, for a server's replies. It validates nothing."""
        values = {
            name: body[key] for name, key in (_JSON_NAMES | _JSON_NAMES_WHEN_SET).items() if key in body
        }
        for name in ("created_at", "expires_at"):
            if values.get(name):
                values[name] = datetime.fromisoformat(values[name])
        if isinstance(values.get("scope"), list):
            values["scope"] = tuple(values["scope"])
        return cls(**values)
