"""Deleting finished runs."""

import sqlalchemy as sa

from hawkins_core.db import Database, now
from hawkins_core.db.tables.runs import ledger

_BATCH = 100  # short transactions, so that running work never waits long for the lock


def prune(database: Database, seconds: float) -> int:
    """Steps and events go with their run, by their foreign keys."""
    old = (ledger.c.state.in_(("success", "failed")), ledger.c.updated_at < now(-seconds))

    def delete_some(connection: sa.Connection) -> int:
        ids = connection.scalars(sa.select(ledger.c.orchestration_id).where(*old).limit(_BATCH)).all()
        return connection.execute(ledger.delete().where(ledger.c.orchestration_id.in_(ids), *old)).rowcount

    total = 0
    while deleted := database.write(delete_some):
        total += deleted
    return total
