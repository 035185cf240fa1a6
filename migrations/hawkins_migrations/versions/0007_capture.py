"""Transcripts and automatic memory."""

import sqlalchemy as sa

from hawkins_core.db.types import Serial, UtcTime
from hawkins_migrations import steps

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    steps.create_table(
        "vecna_captured",
        sa.Column(
            "number",
            Serial,
            sa.ForeignKey("vecna_hive.number", name="fk_captured_fragment", ondelete="CASCADE"),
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
    steps.create_table(
        "vecna_sessions",
        sa.Column("session", sa.String(32), primary_key=True),
        sa.Column("recalled", sa.Text, nullable=False),
        sa.Column("used_at", UtcTime, nullable=False),
        sa.Index("ix_sessions_used", "used_at"),
    )
    steps.create_table(
        "vecna_forgotten_phrases",
        sa.Column("owner", sa.String(32), primary_key=True),
        sa.Column("digest", sa.String(32), primary_key=True),
        sa.Column("words", sa.SmallInteger, nullable=False),
    )
