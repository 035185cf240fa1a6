"""The database, and the only place that knows how SQLite and MariaDB differ."""

from hawkins_core.db.database import Database, after_commit
from hawkins_core.db.sql import after, insert_new, now, upsert

__all__ = ["Database", "after", "after_commit", "insert_new", "now", "upsert"]
