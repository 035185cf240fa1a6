"""The Linear mirror."""

import sqlalchemy as sa

from hawkins_core.db.types import LongText, Serial, UtcTime
from hawkins_migrations import steps

revision = "0004"
down_revision = "0003"


def _of_a_run(name: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["orchestration_id"], ["orchestration_ledger.orchestration_id"], name=name, ondelete="CASCADE"
    )


def upgrade() -> None:
    steps.create_table(
        "linear_parents",
        sa.Column("orchestration_id", sa.String(36), primary_key=True),
        sa.Column("reference", sa.String(255), nullable=False),
        sa.Column("issue_id", sa.String(64), nullable=False),
        sa.Column("team_id", sa.String(64), nullable=False),
        sa.Column("organization_id", sa.String(64), nullable=False),
        sa.Column("url", LongText, nullable=False),
        _of_a_run("fk_linear_parents_run"),
    )
    steps.create_table(
        "linear_mirrors",
        sa.Column("orchestration_id", sa.String(36), primary_key=True),
        sa.Column("team", LongText, nullable=False),
        sa.Column("outputs", sa.Boolean, nullable=False),
        sa.Column("comments_left", sa.Integer, nullable=False),
        sa.Column("organization_id", sa.String(64)),
        sa.Column("holder", sa.String(320)),
        sa.Column("held_until", UtcTime),
        _of_a_run("fk_linear_mirrors_run"),
    )
    steps.create_table(
        "linear_tickets",
        sa.Column("orchestration_id", sa.String(36), primary_key=True),
        sa.Column("step_id", sa.String(128), primary_key=True),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("issue_id", sa.String(255), nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("team_id", sa.String(64)),
        sa.Column("url", LongText),
        _of_a_run("fk_linear_tickets_run"),
    )
    steps.create_table(
        "linear_outbox",
        sa.Column("write_id", Serial, primary_key=True),
        sa.Column("orchestration_id", sa.String(36), nullable=False),
        sa.Column("step_id", sa.String(128), nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("payload", LongText, nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("error", LongText),
        sa.Column("created_at", UtcTime, nullable=False),
        sa.Column("due_at", UtcTime, nullable=False),
        sa.CheckConstraint(
            "kind IN ('parent', 'children', 'state', 'comment')", name="ck_linear_outbox_kind"
        ),
        sa.CheckConstraint(
            "status IN ('queued', 'blocking', 'aside', 'refused')", name="ck_linear_outbox_status"
        ),
        sa.Index("ix_linear_outbox_run", "orchestration_id", "write_id"),
        sa.Index("ix_linear_outbox_due", "status", "due_at"),
        _of_a_run("fk_linear_outbox_run"),
    )
