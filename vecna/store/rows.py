"""Between rows and fragments, and the plain look-ups."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from hawkins_core.db.tables.memory import hive
from vecna.fragment import Fragment, Scope, assembled

_COLUMNS = [column for column in hive.c if column.name not in ("state", "dedup_key")]
_FIELDS = {column.name: column.name.replace("user_name", "user") for column in _COLUMNS}

PACKED = sa.func.json_array(*_COLUMNS, type_=sa.Text).label("packed")
"""A whole fragment as one value, for `unpack`. PyMySQL takes several times as long over separate columns."""

_BY_ID = sa.select(PACKED).where(hive.c.fragment_id == sa.bindparam("id"))
_BY_ID_LOCKED = _BY_ID.with_for_update()
_BY_NUMBERS = sa.select(PACKED).where(hive.c.number.in_(sa.bindparam("numbers", expanding=True)))
_NUMBERS_AT_ONCE = 1_000


def encode_scope(scope: Scope) -> str:
    return scope if isinstance(scope, str) else json.dumps(scope, ensure_ascii=False)


def decode_scope(stored: Any) -> Scope:
    scope: Scope = tuple(json.loads(stored)) if stored[0] == "[" else stored
    return scope


def unpack(packed: str) -> Fragment:
    values = dict(zip(_FIELDS.values(), from_json(packed), strict=True))
    values["is_deprecated"] = bool(values["is_deprecated"])
    values["created_at"] = datetime.fromisoformat(values["created_at"] + "Z")
    values["expires_at"] = values["expires_at"] and datetime.fromisoformat(values["expires_at"] + "Z")
    values["scope"] = decode_scope(values["scope"])
    values["origin"] = values["origin"] and json.loads(values["origin"])
    return assembled(values)


def to_row(fragment: Fragment) -> dict[str, Any]:
    row = {column: getattr(fragment, name) for column, name in _FIELDS.items()}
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
    statement = sa.select(PACKED).where(*conditions).order_by(hive.c.number).limit(limit)
    return list(map(unpack, connection.scalars(statement)))


def by_id(connection: sa.Connection, fragment_id: str, *, lock: bool = False) -> Fragment | None:
    packed = connection.scalar(_BY_ID_LOCKED if lock else _BY_ID, {"id": fragment_id})
    return unpack(packed) if packed else None


def by_numbers(connection: sa.Connection, numbers: Iterable[int]) -> dict[int, Fragment]:
    """Those that still exist, whatever their state."""
    found: dict[int, Fragment] = {}
    pending = iter(numbers)
    while batch := list(islice(pending, _NUMBERS_AT_ONCE)):
        read = map(unpack, connection.scalars(_BY_NUMBERS, {"numbers": batch}))
        found |= {fragment.number: fragment for fragment in read}
    return found


def existing(connection: sa.Connection, ids: Sequence[str]) -> set[str]:
    return set(connection.scalars(sa.select(hive.c.fragment_id).where(hive.c.fragment_id.in_(ids))))
