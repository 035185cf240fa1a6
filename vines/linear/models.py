"""The parts of Linear's objects that Hawkins reads, each beside the GraphQL selection that fills it."""

import re
from datetime import datetime
from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from vines.fields import is_uuid
from vines.linear.replies import Failure

T = TypeVar("T")

_IDENTIFIER = re.compile(r"[A-Z0-9]+-[0-9]+", re.ASCII | re.IGNORECASE)


def canonical(reference: str) -> str | None:
    """A UUID or an identifier such as ENG-42 as Linear spells it; None if it is neither."""
    reference = reference.strip()
    if is_uuid(reference):
        return reference.lower()
    return reference.upper() if _IDENTIFIER.fullmatch(reference) else None


class Shape(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, defer_build=True)


class PageInfo(Shape):
    has_next_page: bool
    end_cursor: str | None = None


class Page(Shape, Generic[T]):
    nodes: list[T]
    page_info: PageInfo


PAGE_INFO = "pageInfo { hasNextPage endCursor }"


class Named(Shape):
    id: str


class Organization(Named):
    url_key: str

    def mismatch(self, stored_id: str | None, url_key: str | None) -> Failure | None:
        """Whether this is not the workspace that was stored or, failing that, the one configured."""
        same = (
            stored_id == self.id if stored_id else (url_key or self.url_key).lower() == self.url_key.lower()
        )
        if same:
            return None
        return Failure("other_workspace", f"the Linear key belongs to another workspace ({self.url_key})")


class Team(Named):
    key: str


class State(Named):
    name: str
    type: str


class TeamState(State):
    position: float


class Parent(Named):
    identifier: str


class Issue(Named):
    identifier: str
    previous_identifiers: list[str]
    title: str
    url: str
    trashed: bool | None
    sub_issue_sort_order: float | None
    created_at: datetime
    state: State
    team: Team
    parent: Parent | None


ISSUE = (
    "id identifier previousIdentifiers title url trashed subIssueSortOrder createdAt"
    " state { id name type } team { id key } parent { id identifier }"
)


class DescribedIssue(Issue):
    description: str | None


class Comment(Named):
    body: str
    url: str
    created_at: datetime


COMMENT = "id body url createdAt"
