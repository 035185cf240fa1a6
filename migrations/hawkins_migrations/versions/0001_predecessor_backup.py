"""Keep the predecessor's tables, untouched, as the backup.

The next revisions create tables of the same names and copy every row into them. Renaming is atomic, so
no write of an old process can fall between the copy and the change: from here on, its writes fail.
"""

import sqlalchemy as sa
from alembic import op

from hawkins_migrations.steps import backup_name

revision = "0001"
down_revision = None


def upgrade() -> None:
    existing = sa.inspect(op.get_bind()).get_table_names()
    for table in ("orchestration_ledger", "vecna_hive"):
        if table in existing:
            op.rename_table(table, backup_name(table))
