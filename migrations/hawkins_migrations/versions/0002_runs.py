"""Runs, their steps and their history."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from hawkins_core.db.types import LongText, Serial, UtcTime
from hawkins_migrations import steps

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    ledger = steps.create_table(
        "orchestration_ledger",
        sa.Column("orchestration_id", sa.String(36), primary_key=True),
        sa.Column("linear_parent_id", sa.String(255)),
        sa.Column("objective_summary", LongText, nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("last_agent_active", sa.String(64)),
        sa.Column("updated_at", UtcTime, nullable=False),
        sa.Column("created_at", UtcTime, nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("reason", LongText),
        sa.Column("halted", sa.Boolean, nullable=False),
        sa.Column("owner", sa.String(64)),
        sa.Column("topic", sa.String(128)),
        sa.Column("mirrored", sa.Boolean, nullable=False),
        sa.Column("run_key", sa.String(255)),
        sa.Column("key_digest", sa.String(64)),
        sa.Column("plan_digest", sa.String(64)),
        sa.Column("folder", LongText),
        sa.Column("parallel", sa.Integer),
        sa.Column("host", sa.String(255)),
        sa.Column("queue", sa.String(64)),
        sa.Column("due_at", UtcTime),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("lease_token", sa.String(32)),
        sa.Column("lease_host", sa.String(255)),
        sa.Column("lease_expires_at", UtcTime),
        sa.CheckConstraint(
            "state IN ('init', 'planning', 'executing', 'success', 'failed')", name="ck_ledger_state"
        ),
        sa.CheckConstraint("kind IN ('record', 'plan', 'python', 'agent')", name="ck_ledger_kind"),
        sa.Index("ux_ledger_key", "key_digest", unique=True),
        sa.Index("ix_ledger_updated", "updated_at", "orchestration_id"),
        sa.Index("ix_ledger_state", "state", "updated_at", "orchestration_id"),
        sa.Index("ix_ledger_topic", "topic", "updated_at", "orchestration_id"),
        sa.Index("ix_ledger_due", "due_at"),
    )

    steps.create_table(
        "vines_steps",
        sa.Column("orchestration_id", sa.String(36), primary_key=True),
        sa.Column("step_id", sa.String(128), primary_key=True),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("definition", LongText, nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("output", LongText),
        sa.Column("error", LongText),
        sa.Column("started_at", UtcTime),
        sa.Column("finished_at", UtcTime),
        sa.Column("retry_at", UtcTime),
        sa.ForeignKeyConstraint(
            ["orchestration_id"],
            ["orchestration_ledger.orchestration_id"],
            name="fk_steps_run",
            ondelete="CASCADE",
        ),
        sa.CheckConstraint(
            "state IN ('pending', 'running', 'waiting', 'unknown', 'success', 'failed', 'cancelled')",
            name="ck_steps_state",
        ),
    )

    steps.create_table(
        "vines_events",
        sa.Column("event_id", Serial, primary_key=True),
        sa.Column("orchestration_id", sa.String(36), nullable=False),
        sa.Column("at", UtcTime, nullable=False),
        sa.Column("kind", sa.String(24), nullable=False),
        sa.Column("step_id", sa.String(128)),
        sa.Column("attempt", sa.Integer),
        sa.Column("seconds", sa.Double),
        sa.Column("actor", sa.String(64)),
        sa.Column("detail", LongText),
        sa.Index("ix_events_run", "orchestration_id", "event_id"),
        sa.ForeignKeyConstraint(
            ["orchestration_id"],
            ["orchestration_ledger.orchestration_id"],
            name="fk_events_run",
            ondelete="CASCADE",
        ),
    )

    tallies = steps.create_table(
        "vines_tallies",
        sa.Column("tally_id", Serial, primary_key=True),
        sa.Column("success", sa.BigInteger, nullable=False),
        sa.Column("failed", sa.BigInteger, nullable=False),
    )

    steps.adopt_rows(ledger, key="orchestration_id", time="updated_at", convert=_adopted)
    finished = ("success", "failed")
    adopted = sa.select(*(sa.func.count(sa.case((ledger.c.state == state, 1))) for state in finished))
    op.execute(tallies.delete())  # the migration may be running again, after a kill
    op.execute(tallies.insert().from_select(finished, adopted))


def _adopted(row: dict[str, Any]) -> dict[str, Any]:
    return row | {
        "state": row["state"] or "init",  # a lax sql_mode stores a wrong ENUM value as ''
        "created_at": row["updated_at"],
        "kind": "record",
        "version": 0,
        "halted": False,
        "mirrored": False,
        "epoch": 0,
    }
