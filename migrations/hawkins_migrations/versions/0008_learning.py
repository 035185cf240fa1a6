"""The learning loop: what steps were shown, and how it went."""

import sqlalchemy as sa

from hawkins_core.db.types import LongText, Serial, UtcTime
from hawkins_migrations.steps import create_table

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    create_table(
        "vecna_records",
        sa.Column("number", Serial, primary_key=True, autoincrement=False),
        sa.Column("helped", sa.Integer, nullable=False),
        sa.Column("failed", sa.Integer, nullable=False),
        sa.Column("standing", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(
            ["number"], ["vecna_hive.number"], name="fk_records_hive", ondelete="CASCADE"
        ),
    )
    create_table(
        "vecna_verdicts",
        sa.Column("number", Serial, primary_key=True, autoincrement=False),
        sa.Column("occasion", sa.String(36), primary_key=True),
        sa.Column("helped", sa.Boolean, nullable=False),
        sa.Column("at", UtcTime, nullable=False),
        sa.Index("ix_verdicts_recent", "number", "at"),
        sa.ForeignKeyConstraint(
            ["number"], ["vecna_hive.number"], name="fk_verdicts_hive", ondelete="CASCADE"
        ),
    )
    create_table(
        "hawkins_uses",
        sa.Column("orchestration_id", sa.String(36), primary_key=True),
        sa.Column("step_id", sa.String(128), primary_key=True),
        sa.Column("attempt", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("fragment_id", sa.String(36), primary_key=True),
        sa.Column("outcome", sa.String(8), nullable=False),
        sa.Column("at", UtcTime, nullable=False),
        sa.CheckConstraint(
            "outcome IN ('shown', 'used', 'helped', 'failed', 'learned')", name="ck_uses_outcome"
        ),
        sa.Index("ix_uses_fragment", "fragment_id", "at"),
        sa.ForeignKeyConstraint(
            ["orchestration_id"],
            ["orchestration_ledger.orchestration_id"],
            name="fk_uses_run",
            ondelete="CASCADE",
        ),
    )
    create_table(
        "hawkins_readers",
        sa.Column("orchestration_id", sa.String(36), primary_key=True),
        sa.Column("step_id", sa.String(128), primary_key=True),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("agent", sa.String(64), nullable=False),
        sa.Index("ix_readers_agent", "agent"),
        sa.ForeignKeyConstraint(
            ["orchestration_id"],
            ["orchestration_ledger.orchestration_id"],
            name="fk_readers_run",
            ondelete="CASCADE",
        ),
    )
    create_table(
        "hawkins_handoffs",
        sa.Column("number", Serial, primary_key=True),
        sa.Column("body", LongText, nullable=False),
    )
