"""The predecessor's fragments, as adoption set them aside."""

from collections.abc import Sequence

import sqlalchemy as sa

_BACKUP = sa.table("vecna_hive_predecessor_backup", sa.column("fragment_id"))


def erase_from_backup(connection: sa.Connection, fragment_ids: Sequence[str]) -> None:
    """What is forgotten must not stay readable in the next table. The operator may have dropped it."""
    if sa.inspect(connection).has_table(_BACKUP.name):
        connection.execute(_BACKUP.delete().where(_BACKUP.c.fragment_id.in_(fragment_ids)))
