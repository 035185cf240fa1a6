"""Agents' tokens."""

import sqlalchemy as sa

from hawkins_core.db.types import UtcTime
from hawkins_migrations import steps

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    steps.create_table(
        "hawkins_tokens",
        sa.Column("token_id", sa.String(12), primary_key=True),
        sa.Column("digest", sa.String(64), nullable=False),
        sa.Column("agent", sa.String(64), nullable=False),
        sa.Column("read_only", sa.Boolean, nullable=False),
        sa.Column("created_at", UtcTime, nullable=False),
        sa.Column("revoked_at", UtcTime),
        sa.Index("hawkins_tokens_by_digest", "digest", unique=True),
    )
