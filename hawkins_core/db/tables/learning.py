"""The tables of the learning loop."""

import sqlalchemy as sa

from hawkins_core.db.tables.metadata import table
from hawkins_core.db.types import LongText, Serial, UtcTime

records = table(
    "vecna_records",
    sa.Column("number", Serial, primary_key=True, autoincrement=False),
    sa.Column("helped", sa.Integer, nullable=False),
    sa.Column("failed", sa.Integer, nullable=False),
    sa.Column("standing", sa.Double, nullable=False),
    sa.ForeignKeyConstraint(["number"], ["vecna_hive.number"], name="fk_records_hive", ondelete="CASCADE"),
)
"""The sum of a fragment's verdicts. Search multiplies its score by `standing`."""

verdicts = table(
    "vecna_verdicts",
    sa.Column("number", Serial, primary_key=True, autoincrement=False),
    sa.Column("occasion", sa.String(36), primary_key=True),
    sa.Column("helped", sa.Boolean, nullable=False),
    sa.Column("at", UtcTime, nullable=False),
    sa.Index("ix_verdicts_recent", "number", "at"),
    sa.ForeignKeyConstraint(["number"], ["vecna_hive.number"], name="fk_verdicts_hive", ondelete="CASCADE"),
)
"""One verdict on a fragment for each occasion: a step of a run, or a piece of feedback."""

uses = table(
    "hawkins_uses",
    sa.Column("orchestration_id", sa.String(36), primary_key=True),
    sa.Column("step_id", sa.String(128), primary_key=True),
    sa.Column("attempt", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("fragment_id", sa.String(36), primary_key=True),
    sa.Column("outcome", sa.String(8), nullable=False),
    sa.Column("at", UtcTime, nullable=False),
    sa.CheckConstraint("outcome IN ('shown', 'used', 'helped', 'failed', 'learned')", name="ck_uses_outcome"),
    sa.Index("ix_uses_fragment", "fragment_id", "at"),
    sa.ForeignKeyConstraint(
        ["orchestration_id"],
        ["orchestration_ledger.orchestration_id"],
        name="fk_uses_run",
        ondelete="CASCADE",
    ),
)
"""What each attempt had to do with memory. By id, as a fragment may be in the sensitive agents' database."""

readers = table(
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
"""Who is in mid-step, so that what they fetch counts as used. The operator is the empty name."""

handoffs = table(
    "hawkins_handoffs",
    sa.Column("number", Serial, primary_key=True),
    sa.Column("body", LongText, nullable=False),
)
"""What was learned for the sensitive agents' database, which the step's transaction cannot reach."""
