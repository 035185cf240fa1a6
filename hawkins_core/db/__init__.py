"""The database, and the only place that knows how SQLite and MariaDB differ."""

from hawkins_core.db.database import Database
from hawkins_core.db.sql import after, insert_new, now, upsert

__all__ = ["Database", "after", "insert_new", "now", "upsert"]
