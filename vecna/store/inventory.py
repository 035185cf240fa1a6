"""Reading all that a viewer may see: counted, or a page at a time."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from hawkins_core.db import Database
from hawkins_core.db.tables.memory import hive
from hawkins_core.errors import InvalidInput
from hawkins_core.memory_keys import fold_topic
from vecna.access import Viewer, audience_keys
from vecna.fragment import TURN, Fragment
from vecna.results import Page
from vecna.store import rows

_PAGE = 200
_TOP_TOPICS = 50


def page(databases: Sequence[Database], viewer: Viewer, cursor: str | None, now: datetime) -> Page:
    """In the order of writing, one database after the other.

    The cursor is the id of the last fragment given. A row number would count the rows in between.
    """
    start, after = _position(databases, viewer, cursor) if cursor else (0, 0)
    found: list[Fragment] = []
    for database in databases[start:]:
        while batch := _rows_after(database, after):
            found += [fragment for fragment in batch if viewer.sees(fragment, now)]
            if len(found) >= _PAGE:
                return Page(tuple(found[:_PAGE]), found[_PAGE - 1].fragment_id)
            after = batch[-1].number
        after = 0
    return Page(tuple(found), None)


def _rows_after(database: Database, number: int) -> list[Fragment]:
    return database.read(lambda connection: rows.select(connection, hive.c.number > number, limit=_PAGE))


def _position(databases: Sequence[Database], viewer: Viewer, cursor: str) -> tuple[int, int]:
    for place, database in enumerate(databases):
        last = database.read(lambda connection: rows.by_id(connection, cursor))
        if last and viewer.reaches(last):
            return place, last.number
    raise InvalidInput(
        "the cursor's fragment is unknown or was just forgotten. Export again.", code="bad_cursor"
    )


def counts(databases: Sequence[Database], viewer: Viewer, now: datetime) -> dict[str, Any]:
    owner = (hive.c.project, hive.c.user_name, hive.c.source_agent, hive.c.scope)
    status = sa.case(
        (hive.c.expires_at <= now, "expired"),
        (hive.c.state == "held", "held"),
        (hive.c.is_deprecated, "superseded"),
        (hive.c.kind == TURN, "turns"),
        else_="fragments",
    ).label("status")
    groups = (*owner, hive.c.topic, hive.c.kind, status)
    statement = sa.select(*groups, sa.func.count()).group_by(*groups).order_by(sa.func.min(hive.c.number))
    totals = dict.fromkeys(("fragments", "superseded", "held", "expired", "turns"), 0)
    kinds, agents, topics = Counter[str](), Counter[str](), Counter[str]()
    spellings: dict[str, str] = {}
    for database in databases:
        for project, user, author, scope, topic, kind, state, count in database.read(
            lambda connection: connection.execute(statement).all()
        ):
            is_hidden = viewer.agent is not None and state in ("held", "expired")
            if is_hidden or not viewer.is_among(
                audience_keys(project, user, author, rows.decode_scope(scope))
            ):
                continue
            totals[state] += count
            if state == "fragments":
                kinds[kind] += count
                agents[author] += count
                topics[spellings.setdefault(fold_topic(topic), topic)] += count
    return totals | {
        "kinds": dict(kinds.most_common()),
        "agents": dict(agents.most_common()),
        "topicCount": len(topics),
        "topics": dict(topics.most_common(_TOP_TOPICS)),
    }


def held(connection: sa.Connection, limit: int, now: datetime) -> list[Fragment]:
    unexpired = hive.c.expires_at.is_(None) | (hive.c.expires_at > now)
    return rows.select(connection, hive.c.state == "held", unexpired, limit=limit)
