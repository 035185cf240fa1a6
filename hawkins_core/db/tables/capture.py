"""The tables of automatic memory. The text itself is in `vecna_hive`: none of these holds any."""

import sqlalchemy as sa

from hawkins_core.db.tables.memory import hive
from hawkins_core.db.tables.metadata import table
from hawkins_core.db.types import Serial, UtcTime

captured = table(
    "vecna_captured",
    sa.Column(
        "number",
        Serial,
        sa.ForeignKey(hive.c.number, name="fk_captured_fragment", ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    sa.Column("owner", sa.String(32), nullable=False),
    sa.Column("session", sa.String(32), nullable=False),
    sa.Column("exchange", sa.String(36), nullable=False),
    sa.Column("pending", sa.Boolean, nullable=False),
    sa.Index("ix_captured_pending", "owner", "pending"),
    sa.Index("ix_captured_session", "session"),
)
"""Turns, and the facts drawn from them. An exchange is a user's turn, its replies and its facts."""

sessions = table(
    "vecna_sessions",
    sa.Column("session", sa.String(32), primary_key=True),
    sa.Column("recalled", sa.Text, nullable=False),
    sa.Column("used_at", UtcTime, nullable=False),
    sa.Index("ix_sessions_used", "used_at"),
)
"""The ids of what each conversation was last shown, so that any server can carry it on."""

forgotten_phrases = table(
    "vecna_forgotten_phrases",
    sa.Column("owner", sa.String(32), primary_key=True),
    sa.Column("digest", sa.String(32), primary_key=True),
    sa.Column("words", sa.SmallInteger, nullable=False),
)
"""Digests of forgotten text, by which it is known when it is said again."""
