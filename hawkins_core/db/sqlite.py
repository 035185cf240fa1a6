"""Connecting to the embedded database."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa
import tenacity

from hawkins_core.clock import utc_now
from hawkins_core.errors import DatabaseError

BUSY_SECONDS = 20


class Sqlite:
    is_local = True
    begin = "BEGIN IMMEDIATE"  # a deferred transaction that reads and then writes fails without waiting

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = f"SQLite at {path}"
        self._writer = threading.Lock()

    def engine(self, *, timeout: int | None, **options: Any) -> sa.Engine:
        """A local file has no network to time out on, so `timeout` is not used."""
        return sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.QueuePool, **options)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, check_same_thread=False)
        try:
            _switch_to_wal(connection)
            # secure_delete: deleted text would otherwise stay in the file's free pages.
            connection.executescript(
                "PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON"
            )
        except sqlite3.Error:
            connection.close()
            raise
        connection.create_function("utc_time", 1, _utc_time)
        return connection

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Queue this process's writers. SQLite's own wait polls, which is slow and starves some."""
        if not self._writer.acquire(timeout=BUSY_SECONDS):
            raise DatabaseError(f"{self.name}: another transaction held a lock for too long. Try again.")
        try:
            yield
        finally:
            self._writer.release()

    @contextmanager
    def migrating(self, connection: sa.Connection) -> Iterator[None]:
        """One transaction is both the lock and the undo. On an error, closing the connection ends it."""
        connection.exec_driver_sql(self.begin)
        yield
        connection.exec_driver_sql("COMMIT")

    def scrub(self, connection: sa.Connection) -> bool:
        with self.writing():
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()


@tenacity.retry(  # beside another starter, the switch fails at once, whatever the busy timeout
    retry=tenacity.retry_if_exception_message(match="database is locked"),
    wait=tenacity.wait_random(0.005, 0.05),
    stop=tenacity.stop_after_delay(BUSY_SECONDS),
    reraise=True,
)
def _switch_to_wal(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA journal_mode=WAL").close()


def _utc_time(plus_seconds: float) -> str:
    """SQLite's own clock stops at milliseconds, too coarse to keep the order of writes."""
    return (utc_now() + timedelta(seconds=plus_seconds)).isoformat(" ", "microseconds")[:-6]
