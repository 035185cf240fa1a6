"""A pool of connections, and the two ways to use one: `read` and `write`.

Both take a function, so that they can run it again after a deadlock or on a new connection. The
function must therefore do nothing but talk to the database: no network call, subprocess or model.
"""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from hawkins_core.db import schema
from hawkins_core.db.failures import is_lock_conflict, translate
from hawkins_core.db.mariadb import MariaDb
from hawkins_core.db.prepared import roll_back, send
from hawkins_core.db.sqlite import Sqlite
from hawkins_core.errors import DatabaseError, SettingsError
from hawkins_core.predecessor import refuse_empty_start
from hawkins_core.settings import Settings
from hawkins_core.settings.database import Address

T = TypeVar("T")

_AFTERWARDS = "after_commit"
_ATTEMPTS = 12
_RETRY_SECONDS = 15
_REPLY_SECONDS = 30
_PING_SECONDS = 2
_ENGINE_OPTIONS: dict[str, Any] = {
    # `write` sends BEGIN and COMMIT itself, so that a read costs one round trip.
    "isolation_level": "AUTOCOMMIT",
    "skip_autocommit_rollback": True,
    "hide_parameters": True,
}


class Database:
    """Safe to share between threads. `Database(...)` only names a database; `open` also checks its schema."""

    def __init__(self, settings: Settings, url: str | None = None) -> None:
        self.settings = settings.for_database(url) if url and not url.startswith("sqlite:") else settings
        self.backend = _backend(self.settings, url)
        self.engine = self.backend.engine(
            timeout=_REPLY_SECONDS, pool_size=16, max_overflow=32, pool_use_lifo=True, **_ENGINE_OPTIONS
        )
        self._prober = self.backend.engine(timeout=_PING_SECONDS, max_overflow=-1, **_ENGINE_OPTIONS)

    @classmethod
    def open(cls, url: str | None = None, *, settings: Settings | None = None) -> Self:
        """The configured database, or the one at `mariadb://…` or `sqlite:///PATH`.

        SQLite is created and migrated as needed. MariaDB must be current already.
        """
        database = cls(settings or Settings.load(), url)
        try:
            database._require_schema(configured=url is None)
        except BaseException:
            database.close()
            raise
        return database

    @property
    def name(self) -> str:
        """The engine and the place, without credentials."""
        return self.backend.name

    def _require_schema(self, *, configured: bool) -> None:
        if self.exists():
            if self.is_current():
                return
        elif configured:
            refuse_empty_start(self.settings)
        if isinstance(self.backend, MariaDb):
            raise DatabaseError(
                f"{self.name} needs its tables created or upgraded. Run `hawkins setup`.",
                code="schema_behind",
            )
        self.migrate()

    def exists(self) -> bool:
        """False for a SQLite file that merely looking at would create."""
        return not isinstance(self.backend, Sqlite) or self.backend.path.exists()

    def is_current(self) -> bool:
        """Whether the schema is this release's. Raises if it is a later release's."""
        return schema.is_current(self.read(schema.stored_revision), self.name)

    def migrate(self) -> None:
        """Bring the schema up to date. Safe beside another process that does the same, and after a kill."""
        if isinstance(self.backend, Sqlite) and self.backend.path.parent == self.settings.hawkins_home:
            self.settings.home()
        engine = self.backend.engine(timeout=None, **_ENGINE_OPTIONS)
        try:
            with self._translating(), engine.connect() as connection, self.backend.migrating(connection):
                if not schema.is_current(schema.stored_revision(connection), self.name):
                    schema.upgrade(connection)
        finally:
            engine.dispose()

    def read(self, work: Callable[[sa.Connection], T]) -> T:
        """Run `work` outside a transaction: each statement sees what is committed when it starts."""
        return self._retrying(self.engine, work)

    def write(self, work: Callable[[sa.Connection], T], *, repeatable: bool = False) -> T:
        """Run `work` in one durable transaction, which any exception undoes.

        If the reply to COMMIT is lost, nobody knows whether it happened. `repeatable` says that `work`
        recognises its own earlier write (by an id chosen beforehand), so that it can run again.
        Otherwise the error's code is `commit_unknown`.
        """

        afterwards: list[Callable[[], object]] = []

        def transaction(connection: sa.Connection) -> T:
            afterwards.clear()
            connection.info[_AFTERWARDS] = afterwards
            with self.backend.writing():
                # Otherwise BEGIN goes alone, so that a stale connection is found before anything is in doubt.
                send(connection, self.backend.begin, defer=repeatable)
                try:
                    result = work(connection)
                    self._commit(connection, repeatable)
                except BaseException:
                    roll_back(connection)
                    raise
                return result

        result = self._retrying(self.engine, transaction)
        while afterwards:
            afterwards.pop(0)()
        return result

    def _commit(self, connection: sa.Connection, repeatable: bool) -> None:
        try:
            send(connection, "COMMIT")
        except DBAPIError as error:
            if error.connection_invalidated and not repeatable:
                raise DatabaseError(
                    f"{self.name}: the connection broke during a commit, so the change may or may not be"
                    " stored. Look before you repeat it.",
                    code="commit_unknown",
                ) from None
            raise

    def ping(self) -> bool:
        """Whether the database answers, within about two seconds however it fails."""
        try:
            self._retrying(self._prober, schema.stored_revision, patience=0.5)
        except DatabaseError:
            return False
        return True

    def scrub(self) -> bool:
        """Clear deleted rows out of SQLite's log. False if a reader kept that from finishing."""
        return self.read(self.backend.scrub)

    def close(self) -> None:
        self.engine.dispose()
        self._prober.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _retrying(
        self, engine: sa.Engine, work: Callable[[sa.Connection], T], patience: float = _RETRY_SECONDS
    ) -> T:
        """A server that refuses a new connection is an error at once; a stale connection is replaced."""
        deadline = time.monotonic() + patience
        attempt = 0
        with self._translating():
            while True:
                with engine.connect() as connection:
                    try:
                        return work(connection)
                    except DBAPIError as error:
                        attempt += 1
                        transient = error.connection_invalidated or is_lock_conflict(error)
                        if not transient or attempt == _ATTEMPTS or time.monotonic() > deadline:
                            raise
                time.sleep(random.uniform(0, min(0.25, 0.002 * 2**attempt)))

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise translate(error, self.name) from None
        except sa.exc.TimeoutError:
            raise DatabaseError(f"{self.name}: every pooled connection stayed busy. Try again.") from None


def after_commit(connection: sa.Connection, action: Callable[[], object]) -> None:
    """Within `Database.write`: run `action` once the transaction has committed, if this process lives."""
    connection.info[_AFTERWARDS].append(action)


def _backend(settings: Settings, url: str | None) -> Sqlite | MariaDb:
    url = url or settings.mariadb_url
    if url is None:
        return Sqlite(settings.hawkins_home / "hawkins.db")
    if url.startswith("sqlite:"):
        path = url.removeprefix("sqlite:///")
        if path in (url, "", ":memory:"):
            raise SettingsError("a SQLite URL names a file: sqlite:///relative.db or sqlite:////absolute.db")
        return Sqlite(Path(path).expanduser().absolute())
    try:
        return MariaDb(Address.parse(url), settings)
    except ValueError as error:
        raise SettingsError(f"the database URL is not valid: {error}") from None
