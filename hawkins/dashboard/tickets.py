"""A run's issues in Linear, as last stored. Nothing here asks Linear."""

import re
from dataclasses import dataclass

import sqlalchemy as sa

from hawkins_core.db import Database
from hawkins_core.db.tables.linear import parents, tickets
from vines.fields import is_uuid
from vines.values import RunInfo

_IDENTIFIER = re.compile(r"/issue/([A-Za-z0-9]+-[0-9]+)")


@dataclass(frozen=True)
class Ticket:
    name: str
    url: str | None


@dataclass(frozen=True)
class Tickets:
    parent: Ticket | None
    steps: dict[str, Ticket]


def ticket(reference: str, url: str | None) -> Ticket:
    """Only a web address becomes a link: a `javascript:` one would be code."""
    if not (url and url.startswith(("https://", "http://"))):
        return Ticket(reference[:8] if is_uuid(reference) else reference, None)
    identifier = _IDENTIFIER.search(url)
    return Ticket(identifier[1] if identifier else reference, url)


def tickets_of(database: Database, run: RunInfo) -> Tickets:
    created = sa.select(tickets.c.step_id, tickets.c.issue_id, tickets.c.url).where(
        tickets.c.orchestration_id == run.id, tickets.c.url.is_not(None)
    )
    seen = sa.select(parents.c.url).where(
        parents.c.orchestration_id == run.id, parents.c.reference == run.linear_parent
    )
    issues, url = database.read(
        lambda connection: (connection.execute(created).all(), connection.scalar(seen))
    )
    steps = {row.step_id: ticket(row.issue_id, row.url) for row in issues if row.step_id}
    url = url or next((row.url for row in issues if row.issue_id == run.linear_parent), None)
    return Tickets(ticket(run.linear_parent, url) if run.linear_parent else None, steps)
