"""What search stores."""

import sqlalchemy as sa

from hawkins_core.db.types import LongBlob, Serial
from hawkins_migrations import steps

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    steps.create_table(
        "vecna_vectors",
        sa.Column("number", Serial, primary_key=True, autoincrement=False),
        sa.Column("model", sa.String(16), primary_key=True),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("codes", LongBlob, nullable=False),
        sa.ForeignKeyConstraint(
            ["number"], ["vecna_hive.number"], name="fk_vectors_number", ondelete="CASCADE"
        ),
    )
