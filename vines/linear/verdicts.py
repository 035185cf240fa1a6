"""Deciding whether a run's parent ticket is there, gone, or beyond telling."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from vines.fields import is_uuid
from vines.linear.models import Issue, Organization, Team, canonical
from vines.linear.replies import Failure


@dataclass(frozen=True, slots=True)
class Identity:
    """What a parent was when it was created or last seen. Identifiers alone change and repeat."""

    issue_id: str
    team_id: str
    organization_id: str
    url: str


@dataclass(frozen=True, slots=True)
class Wanted:
    reference: str
    known: Identity | None = None
    queued: bool = False
    """Hawkins chose this id, and the issue's creation is still in the outbox."""

    @property
    def lookup_key(self) -> str | None:
        return self.known.issue_id if self.known else canonical(self.reference)


@dataclass(frozen=True, slots=True)
class Found:
    issue: Issue
    children: tuple[Issue, ...] = ()


@dataclass(frozen=True, slots=True)
class Missing:
    reason: Literal["trashed", "not_found"]


@dataclass(frozen=True, slots=True)
class Failed:
    reason: str
    message: str

    @classmethod
    def of(cls, failure: Failure) -> "Failed":
        return cls(failure.cause, failure.message)


Verdict = Found | Missing | Failed


@dataclass(frozen=True, slots=True)
class Scan:
    verdicts: dict[Wanted, Verdict]
    identities: dict[Wanted, Identity]
    """Of each parent that Linear returned, whatever the verdict."""
    outage: Failure | None = None

    @classmethod
    def failed(cls, parents: Iterable[Wanted], failure: Failure) -> "Scan":
        return cls(dict.fromkeys(parents, Failed.of(failure)), {}, failure)


def before_asking(wanted: Wanted, organization: Organization, workspace: str | None) -> Failed | None:
    """A verdict that no answer about the issue could change: another workspace may have an ENG-42 too."""
    if wanted.lookup_key is None:
        return Failed("bad_reference", "the parent is neither a UUID nor an identifier such as ENG-42")
    mismatch = organization.mismatch(wanted.known.organization_id if wanted.known else None, workspace)
    return Failed.of(mismatch) if mismatch else None


def when_not_found(wanted: Wanted, teams: list[Team] | Failure) -> Missing | Failed:
    """Linear says the same of an issue that is gone and of one that the key may not see."""
    if wanted.queued:
        return Failed("not_created_yet", "the parent's creation is still in the outbox")
    if isinstance(teams, Failure):
        return Failed.of(teams)
    key = wanted.lookup_key or ""
    if wanted.known:
        visible = any(team.id == wanted.known.team_id for team in teams)
    elif is_uuid(key):
        return Failed(
            "team_unknown", "the parent was not found, and its team is unknown, so it may be hidden"
        )
    else:
        visible = any(team.key.upper() == key.rpartition("-")[0] for team in teams)
    if visible:
        return Missing("not_found")
    return Failed("team_hidden", "the parent was not found, but the key cannot see its team")
