"""Fragments of memory, with the predecessor's among them."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from hawkins_core import memory_keys
from hawkins_core.db.types import LongText, Serial, UtcTime
from hawkins_migrations import steps

revision = "0003"
down_revision = "0002"

_BATCH = 500


def upgrade() -> None:
    hive = steps.create_table(
        "vecna_hive",
        sa.Column("number", Serial, primary_key=True),
        sa.Column("fragment_id", sa.String(36), nullable=False),
        sa.Column("topic", sa.String(128), nullable=False),
        sa.Column("sub_topic", sa.String(128)),
        sa.Column("content", LongText, nullable=False),
        sa.Column("source_agent", sa.String(64), nullable=False),
        sa.Column("importance", sa.SmallInteger, nullable=False),
        sa.Column("linear_ticket_ref", sa.String(64)),
        sa.Column("is_deprecated", sa.Boolean, nullable=False),
        sa.Column("created_at", UtcTime, nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("project", sa.String(64), nullable=False),
        sa.Column("user_name", sa.String(64), nullable=False),
        sa.Column("thread", sa.String(255)),
        sa.Column("expires_at", UtcTime),
        sa.Column("source", sa.Text),
        sa.Column("origin", sa.Text),
        sa.Column("supersedes", sa.String(36)),
        sa.Column("superseded_by", sa.String(36)),
        sa.Column("changed_by", sa.String(64)),
        sa.Column("reason", sa.Text),
        sa.Column("held_reason", sa.String(255)),
        sa.Column("state", sa.String(8), nullable=False),
        sa.Column("dedup_key", sa.String(32)),
        # The predecessor names no state, so its inserts fail here whatever the server's sql_mode.
        sa.CheckConstraint("state IN ('live', 'held', 'retired')", name="ck_hive_state"),
        sa.Index("ix_hive_fragment_id", "fragment_id", unique=True),
        sa.Index("ix_hive_dedup_key", "dedup_key", unique=True),
        sa.Index("ix_hive_kind", "kind", "importance"),
        sa.Index("ix_hive_state", "state", "expires_at"),
        sa.Index("ix_hive_topic", "state", "topic"),
    )
    shelves = steps.create_table(
        "vecna_shelves",
        sa.Column("shelf", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("importance", sa.SmallInteger, primary_key=True, autoincrement=False),
        sa.Column("created_at", UtcTime, primary_key=True),
        sa.Column("number", Serial, primary_key=True, autoincrement=False),
        sa.Index("ix_shelves_number", "number"),
    )
    changes = steps.create_table(
        "vecna_changes",
        sa.Column("sequence", Serial, primary_key=True),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("changed_at", UtcTime, nullable=False),
    )
    steps.create_table(
        "vecna_forgotten",
        sa.Column("fragment_id", sa.String(36), primary_key=True),
    )
    steps.create_table(
        "vecna_bindings",
        sa.Column("agent", sa.String(64), primary_key=True),
        sa.Column("project", sa.String(64)),
        sa.Column("user_name", sa.String(64)),
    )
    steps.adopt_rows(hive, key="fragment_id", time="created_at", convert=_adopted)
    _shelve_adopted(hive, shelves, changes)


def _adopted(row: dict[str, Any]) -> dict[str, Any]:
    return row | {
        "is_deprecated": bool(row["is_deprecated"]),
        "kind": "fact",
        "scope": "fleet",
        "project": "default",
        "user_name": "default",
        "state": "retired" if row["is_deprecated"] else "live",
    }


def _shelve_adopted(hive: sa.Table, shelves: sa.Table, changes: sa.Table) -> None:
    """A fragment's row in `changes` is written last, so it marks where a killed run goes on."""
    connection = op.get_bind()
    done = connection.scalar(sa.select(sa.func.max(changes.c.number))) or 0
    pending = hive.select().where(hive.c.state == "live").order_by(hive.c.number).limit(_BATCH)
    while rows := connection.execute(pending.where(hive.c.number > done)).all():
        done = rows[-1].number
        connection.execute(shelves.delete().where(shelves.c.number.between(rows[0].number, done)))
        connection.execute(shelves.insert(), [entry for row in rows for entry in _entries(row)])
        connection.execute(
            changes.insert(), [{"number": row.number, "changed_at": row.created_at} for row in rows]
        )


def _entries(row: sa.Row[Any]) -> list[dict[str, Any]]:
    keys = (
        memory_keys.OPERATOR_KEY,
        memory_keys.fleet_key("default", "default"),
        memory_keys.agent_key("default", "default", row.source_agent),
    )
    place = {"importance": min(5, max(1, row.importance)), "created_at": row.created_at, "number": row.number}
    return [place | {"shelf": shelf} for shelf in memory_keys.shelves(keys, row.topic, row.linear_ticket_ref)]
