"""Between rows and fragments, and the plain look-ups."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import sqlalchemy as sa

from hawkins_core.db.tables.memory import hive
from vecna.fragment import Fragment, Scope

COLUMNS = [column for column in hive.c if column.name not in ("state", "dedup_key")]
"""What `to_fragment` needs, in its order."""

_FIELDS = [column.name.replace("user_name", "user") for column in COLUMNS]
_BY_ID = sa.select(*COLUMNS).where(hive.c.fragment_id == sa.bindparam("id"))
_BY_ID_LOCKED = _BY_ID.with_for_update()
_BY_NUMBERS = sa.select(*COLUMNS).where(hive.c.number.in_(sa.bindparam("numbers", expanding=True)))
_NUMBERS_AT_ONCE = 1_000


def encode_scope(scope: Scope) -> str:
    return scope if isinstance(scope, str) else json.dumps(scope, ensure_ascii=False)


def decode_scope(stored: Any) -> Scope:
    scope: Scope = tuple(json.loads(stored)) if stored[0] == "[" else stored
    return scope


def to_fragment(row: Sequence[Any]) -> Fragment:
    values = dict(zip(_FIELDS, row, strict=False))
    values["scope"] = decode_scope(values["scope"])
    values["origin"] = values["origin"] and json.loads(values["origin"])
    return Fragment(**values)


def to_row(fragment: Fragment) -> dict[str, Any]:
    row = {column.name: getattr(fragment, name) for column, name in zip(COLUMNS, _FIELDS, strict=True)}
    del row["number"]
    row["scope"] = encode_scope(fragment.scope)
    row["origin"] = json.dumps(dict(fragment.origin)) if fragment.origin else None
    row["state"] = state_of(fragment)
    return row


def state_of(fragment: Fragment) -> str:
    return "held" if fragment.held_reason else "retired" if fragment.is_deprecated else "live"


def select(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool], limit: int | None = None
) -> list[Fragment]:
    """In the order of writing."""
    statement = sa.select(*COLUMNS).where(*conditions).order_by(hive.c.number).limit(limit)
    return [to_fragment(row) for row in connection.execute(statement)]


def by_id(connection: sa.Connection, fragment_id: str, *, lock: bool = False) -> Fragment | None:
    row = connection.execute(_BY_ID_LOCKED if lock else _BY_ID, {"id": fragment_id}).first()
    return to_fragment(row) if row else None


def by_numbers(connection: sa.Connection, numbers: Iterable[int]) -> dict[int, Fragment]:
    """Those that still exist, whatever their state."""
    found: dict[int, Fragment] = {}
    pending = iter(numbers)
    while batch := list(islice(pending, _NUMBERS_AT_ONCE)):
        found |= {row[0]: to_fragment(row) for row in connection.execute(_BY_NUMBERS, {"numbers": batch})}
    return found


def existing(connection: sa.Connection, ids: Sequence[str]) -> set[str]:
    return set(connection.scalars(sa.select(hive.c.fragment_id).where(hive.c.fragment_id.in_(ids))))
