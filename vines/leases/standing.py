"""What a run's row says about who has it."""

from datetime import timedelta

from vines.leases import presence
from vines.store.journal import Journal, Row

STALE_AFTER = timedelta(days=1)


def is_held(journal: Journal, row: Row) -> bool:
    if row["lease_token"] is None:
        return False
    if row["lease_host"] == journal.host:
        alive = presence.is_alive(journal.database.settings, row["lease_token"])
        if alive is not None:
            return alive
    return bool(row["lease_expires_at"] > row["now"])


def is_stale(row: Row) -> bool:
    """Interrupted over a day ago. Renewals move `updated_at`, so it is the holder's last sign of life."""
    ended = row["lease_expires_at"]
    return ended is not None and bool(min(ended, row["updated_at"]) < row["now"] - STALE_AFTER)
