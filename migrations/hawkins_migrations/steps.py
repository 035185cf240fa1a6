"""Migration steps that are safe to run again. Released revisions depend on what these do."""

from collections.abc import Callable, Mapping
from datetime import UTC
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.schema import SchemaItem

from hawkins_core.db.types import TABLE_OPTIONS

_BATCH = 100  # rows of up to 64 KiB, in statements of up to 16 MiB


def backup_name(table: str) -> str:
    return f"{table}_predecessor_backup"


def create_table(name: str, *parts: SchemaItem) -> sa.Table:
    """Create the table and each of its indexes, where they are not there yet."""
    connection = op.get_bind()
    table = sa.Table(name, sa.MetaData(), *parts, **TABLE_OPTIONS)
    for key in table.foreign_keys:
        sa.Table(key.target_fullname.partition(".")[0], table.metadata, autoload_with=connection)
    table.create(connection, checkfirst=True)
    for index in table.indexes:
        index.create(connection, checkfirst=True)
    return table


def adopt_rows(
    table: sa.Table, *, key: str, time: str, convert: Callable[[dict[str, Any]], Mapping[str, Any]]
) -> None:
    """Copy the predecessor's rows that `table` lacks from their backup, oldest first.

    `key` and `time` name its primary key and its one timestamp, which `convert` gets as an aware datetime.
    The session's zone is UTC, so the server's own zone shifts nothing.
    """
    connection = op.get_bind()
    if not sa.inspect(connection).has_table(backup_name(table.name)):
        return
    old = sa.Table(backup_name(table.name), sa.MetaData(), autoload_with=connection)
    copied = set(connection.scalars(sa.select(table.c[key])))
    ids = connection.scalars(sa.select(old.c[key]).order_by(old.c[time], old.c[key])).all()
    pending = [id_ for id_ in ids if id_.lower() not in copied]
    for start in range(0, len(pending), _BATCH):
        batch = old.select().where(old.c[key].in_(pending[start : start + _BATCH]))
        rows = connection.execute(batch.order_by(old.c[time], old.c[key])).mappings()
        changed = ({**row, key: row[key].lower(), time: row[time].replace(tzinfo=UTC)} for row in rows)
        connection.execute(table.insert(), [convert(row) for row in changed])
