"""The fragments that stand for sections of indexed documents."""

import json
import uuid
from collections.abc import Collection

import sqlalchemy as sa

from hawkins_core.db.tables.memory import hive
from hawkins_core.memory_keys import digest
from vecna.access import Viewer
from vecna.fragment import Fragment, Scope
from vecna.store import erasing, rows, writing


def section_id(author: Viewer, key: str) -> str:
    """The caller chooses only the key, so that it can neither probe nor remove another's fragments."""
    return str(uuid.UUID(digest(author.project, author.user, author.agent or "", key), version=4))


def under(connection: sa.Connection, author: Viewer, root: str) -> dict[str, str]:
    """The file of each section that `author` indexed at or below `root`, by the section's key."""
    folder = root.rstrip("/") + "/"
    found = connection.execute(
        sa.select(hive.c.origin, hive.c.source).where(
            (hive.c.source == root) | (sa.func.substr(hive.c.source, 1, len(folder)) == folder),
            _indexed_by(author),
        )
    )
    return {str(key): source for origin, source in found if (key := json.loads(origin).get("section"))}


def limits(connection: sa.Connection, author: Viewer, files: Collection[str]) -> list[tuple[str, Scope]]:
    """Each scope short of the fleet that a section of these files has, with its file."""
    found = connection.execute(
        sa.select(hive.c.source, hive.c.scope).where(
            hive.c.source.in_(files), hive.c.scope != "fleet", _indexed_by(author)
        )
    )
    return [(file, rows.decode_scope(scope)) for file, scope in set(found)]


def _indexed_by(author: Viewer) -> sa.ColumnElement[bool]:
    return sa.and_(
        hive.c.origin.is_not(None),
        hive.c.source_agent == author.agent,
        hive.c.project == author.project,
        hive.c.user_name == author.user,
    )


def add(connection: sa.Connection, fragments: list[Fragment]) -> list[Fragment]:
    """A section that was forgotten stays so until its text changes."""
    gone = erasing.forgotten_among(connection, (each.fragment_id for each in fragments))
    return writing.insert_many(connection, [each for each in fragments if each.fragment_id not in gone])


def remove(connection: sa.Connection, ids: list[str]) -> None:
    erasing.erase(
        connection, connection.scalars(sa.select(hive.c.number).where(hive.c.fragment_id.in_(ids))).all()
    )
