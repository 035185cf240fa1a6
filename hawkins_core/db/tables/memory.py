"""The tables of memory."""

import sqlalchemy as sa

from hawkins_core.db.tables.metadata import table
from hawkins_core.db.types import LongText, Serial, UtcTime

hive = table(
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
"""Every version of every fragment. `retired` is superseded, or expired and taken off the shelves."""

shelves = table(
    "vecna_shelves",
    sa.Column("shelf", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("importance", sa.SmallInteger, primary_key=True, autoincrement=False),
    sa.Column("created_at", UtcTime, primary_key=True),
    sa.Column("number", Serial, primary_key=True, autoincrement=False),
    sa.Index("ix_shelves_number", "number"),
)
"""Live fragments in recall order, once for each audience that may see them: see `memory_keys.shelves`."""

changes = table(
    "vecna_changes",
    sa.Column("sequence", Serial, primary_key=True),
    sa.Column("number", sa.BigInteger, nullable=False),
    sa.Column("changed_at", UtcTime, nullable=False),
)
"""What search indexes follow: a row for each fragment that was added, changed or erased. It holds no text."""

forgotten = table(
    "vecna_forgotten",
    sa.Column("fragment_id", sa.String(36), primary_key=True),
)
"""Ids of forgotten fragments, so that a re-sent turn or a re-indexed section does not bring one back."""

bindings = table(
    "vecna_bindings",
    sa.Column("agent", sa.String(64), primary_key=True),
    sa.Column("project", sa.String(64)),
    sa.Column("user_name", sa.String(64)),
)
"""The namespace of each agent. The row whose agent is empty is the default."""
