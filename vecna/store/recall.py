"""Topic recall, at a cost that follows the limit and not the size of the topic.

Within one importance the recall order is simply newest first. So the answer is always among the newest
`limit` entries of each importance on each of the viewer's shelves, and each of those is one index range.
"""

import calendar
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import Any

import sqlalchemy as sa

from hawkins_core import memory_keys
from hawkins_core.db import Database
from hawkins_core.db.tables.memory import hive, shelves
from hawkins_core.db.types import UtcTime
from vecna.access import Viewer
from vecna.fragment import Fragment
from vecna.store import erasing, rows

_DECAY_MONTHS = 6


def recall(
    databases: Iterable[Database], viewer: Viewer, topic: str, ticket: str | None, limit: int, now: datetime
) -> list[Fragment]:
    cutoff = decay_cutoff(now)
    statement, parameters = query(viewer, topic, ticket, limit, cutoff)

    def read(connection: sa.Connection) -> list[Fragment]:
        return [rows.to_fragment(row) for row in connection.execute(statement, parameters).all()]

    found = []
    for database in databases:
        best = database.read(read)
        # Expired fragments leave the shelves the first time that they get in the way.
        while any(fragment.is_expired(now) for fragment in best):
            erasing.retire_expired(database, now, including=[fragment.number for fragment in best])
            best = database.read(read)
        found += [fragment for fragment in best if viewer.finds(fragment, now)]
    asked = ticket and memory_keys.fold_ticket(ticket)

    def rank(fragment: Fragment) -> tuple[object, ...]:
        on_ticket = bool(asked) and memory_keys.fold_ticket(fragment.linear_ticket_ref or "") == asked
        importance, created_at = fragment.importance, fragment.created_at
        return on_ticket, importance == 5, created_at > cutoff, importance, created_at, fragment.number

    return sorted(found, key=rank, reverse=True)[:limit]


def decay_cutoff(now: datetime) -> datetime:
    """Calendar months, as the predecessor's `INTERVAL 6 MONTH`."""
    year, month = divmod(now.year * 12 + now.month - 1 - _DECAY_MONTHS, 12)
    return now.replace(year, month + 1, min(now.day, calendar.monthrange(year, month + 1)[1]))


def query(
    viewer: Viewer, topic: str, ticket: str | None, limit: int, cutoff: datetime
) -> tuple[sa.Select[Any], dict[str, Any]]:
    numbers = memory_keys.shelves(viewer.keys, topic, ticket)
    parameters = {f"shelf{place}": number for place, number in enumerate(numbers)}
    return _statement(len(numbers), bool(ticket)), parameters | {"limit": limit, "cutoff": cutoff}


@cache
def _statement(shelf_count: int, with_ticket: bool) -> sa.Select[Any]:
    limit = sa.bindparam("limit", type_=sa.Integer)

    def constant(number: int) -> sa.ColumnElement[int]:
        return sa.literal_column(str(number), sa.Integer)

    def newest(place: int, importance: int) -> sa.Select[Any]:
        on_ticket = constant(place % 2 if with_ticket else 0).label("on_ticket")
        return sa.select(
            sa.select(shelves.c.number, shelves.c.importance, shelves.c.created_at, on_ticket)
            .where(
                shelves.c.shelf == sa.bindparam(f"shelf{place}"), shelves.c.importance == constant(importance)
            )
            .order_by(shelves.c.created_at.desc(), shelves.c.number.desc())
            .limit(limit)
            .subquery()
        )

    ranges = (newest(place, importance) for place in range(shelf_count) for importance in range(1, 6))
    entry = sa.union_all(*ranges).subquery("entries").c
    order = (
        sa.func.max(entry.on_ticket),
        entry.importance == constant(5),
        entry.created_at > sa.bindparam("cutoff", type_=UtcTime),
        entry.importance,
        entry.created_at,
        entry.number,
    )
    best = (
        sa.select(entry.number)
        .group_by(entry.number, entry.importance, entry.created_at)
        .order_by(*map(sa.desc, order))
        .limit(limit)
        .subquery("best")
    )
    return sa.select(*rows.COLUMNS).select_from(best.join(hive, hive.c.number == best.c.number))
