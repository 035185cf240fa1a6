"""Topic recall, at a cost that follows the limit and not the size of the topic.

Within one importance the recall order is simply newest first. So the answer is always among the newest
`limit` entries of each importance on each of the viewer's shelves, and each of those is one index range.
Usually it is simply the top of each shelf, which is a third of the work, and so is tried first.
"""

import calendar
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import Any

import sqlalchemy as sa

from hawkins_core import memory_keys
from hawkins_core.db import Database
from hawkins_core.db.prepared import Prepared
from hawkins_core.db.tables.memory import hive, shelves
from hawkins_core.db.types import UtcTime
from vecna.access import Viewer
from vecna.fragment import Fragment
from vecna.store import erasing, rows

_DECAY_MONTHS = 6
_LIMIT = sa.bindparam("limit", type_=sa.Integer)


def recall(
    databases: Iterable[Database], viewer: Viewer, topic: str, ticket: str | None, limit: int, now: datetime
) -> list[Fragment]:
    cutoff = decay_cutoff(now)
    numbers = memory_keys.shelves(viewer.keys, topic, ticket)
    values: dict[str, Any] = {f"shelf{place}": number for place, number in enumerate(numbers)} | {
        "limit": limit
    }

    def read(connection: sa.Connection) -> list[Fragment]:
        top = _unpacked(_top(len(numbers)).rows(connection, values))
        if len(top) < limit or all(each.importance == 5 or each.created_at > cutoff for each in top):
            return top
        # Something has decayed, and so yields to fresh fragments from further down.
        return _unpacked(_best(len(numbers), bool(ticket)).rows(connection, values | {"cutoff": cutoff}))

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


def _unpacked(found: Iterable[Sequence[str]]) -> list[Fragment]:
    """Each once, though it may be on several of the shelves."""
    return list(map(rows.unpack, {packed for (packed,) in found}))


def _on_shelf(place: int) -> sa.ColumnElement[bool]:
    return shelves.c.shelf == sa.bindparam(f"shelf{place}")


@cache
def _top(shelf_count: int) -> Prepared:
    joined = shelves.join(hive, hive.c.number == shelves.c.number)
    order = map(sa.desc, shelves.c["importance", "created_at", "number"])
    first = sa.select(rows.PACKED).select_from(joined).order_by(*order).limit(_LIMIT)
    tops = [first.where(_on_shelf(place)) for place in range(shelf_count)]
    return Prepared(
        tops[0] if shelf_count == 1 else sa.union_all(*(sa.select(top.subquery()) for top in tops))
    )


@cache
def _best(shelf_count: int, with_ticket: bool) -> Prepared:
    def constant(number: int) -> sa.ColumnElement[int]:
        return sa.literal_column(str(number), sa.Integer)

    def newest(place: int, importance: int) -> sa.Select[Any]:
        on_ticket = constant(place % 2 if with_ticket else 0).label("on_ticket")
        return sa.select(
            sa.select(shelves.c.number, shelves.c.importance, shelves.c.created_at, on_ticket)
            .where(_on_shelf(place), shelves.c.importance == constant(importance))
            .order_by(shelves.c.created_at.desc(), shelves.c.number.desc())
            .limit(_LIMIT)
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
        .limit(_LIMIT)
        .subquery("best")
    )
    return Prepared(sa.select(rows.PACKED).select_from(best.join(hive, hive.c.number == best.c.number)))
