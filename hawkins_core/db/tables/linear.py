"""What Hawkins keeps about Linear. Every row goes when its run is deleted."""

import sqlalchemy as sa

from hawkins_core.db.tables.metadata import table
from hawkins_core.db.types import LongText, Serial, UtcTime


def _of_a_run(name: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["orchestration_id"], ["orchestration_ledger.orchestration_id"], name=name, ondelete="CASCADE"
    )


parents = table(
    "linear_parents",
    sa.Column("orchestration_id", sa.String(36), primary_key=True),
    sa.Column("reference", sa.String(255), nullable=False),
    sa.Column("issue_id", sa.String(64), nullable=False),
    sa.Column("team_id", sa.String(64), nullable=False),
    sa.Column("organization_id", sa.String(64), nullable=False),
    sa.Column("url", LongText, nullable=False),
    _of_a_run("fk_linear_parents_run"),
)
"""What a run's parent was when last seen. It counts only while the run still names `reference`."""

mirrors = table(
    "linear_mirrors",
    sa.Column("orchestration_id", sa.String(36), primary_key=True),
    sa.Column("team", LongText, nullable=False),
    sa.Column("outputs", sa.Boolean, nullable=False),
    # How many more steps without a ticket of their own may comment on the parent.
    sa.Column("comments_left", sa.Integer, nullable=False),
    sa.Column("organization_id", sa.String(64)),
    sa.Column("holder", sa.String(320)),
    sa.Column("held_until", UtcTime),
    _of_a_run("fk_linear_mirrors_run"),
)
"""A mirrored run, and the drainer that is sending its writes."""

tickets = table(
    "linear_tickets",
    sa.Column("orchestration_id", sa.String(36), primary_key=True),
    sa.Column("step_id", sa.String(128), primary_key=True),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("issue_id", sa.String(255), nullable=False),
    # The state that it should be in, which may be ahead of Linear.
    sa.Column("state", sa.String(16), nullable=False),
    # These are null until the issue exists.
    sa.Column("team_id", sa.String(64)),
    sa.Column("url", LongText),
    _of_a_run("fk_linear_tickets_run"),
)
"""The issue of each step, and under the empty step id, the parent."""

outbox = table(
    "linear_outbox",
    sa.Column("write_id", Serial, primary_key=True),
    sa.Column("orchestration_id", sa.String(36), nullable=False),
    sa.Column("step_id", sa.String(128), nullable=False),
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("payload", LongText, nullable=False),
    # After a failure, `blocking` holds back the run's later writes, and `aside` lets them pass.
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("error", LongText),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("due_at", UtcTime, nullable=False),
    sa.CheckConstraint("kind IN ('parent', 'children', 'state', 'comment')", name="ck_linear_outbox_kind"),
    sa.CheckConstraint(
        "status IN ('queued', 'blocking', 'aside', 'refused')", name="ck_linear_outbox_status"
    ),
    sa.Index("ix_linear_outbox_run", "orchestration_id", "write_id"),
    sa.Index("ix_linear_outbox_due", "status", "due_at"),
    _of_a_run("fk_linear_outbox_run"),
)
"""Writes that Linear has not taken. A delivered one is deleted."""
