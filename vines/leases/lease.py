"""The right to work on one run.

A lease is a random token and an epoch in the run's row. Every write names both, so a holder that was
replaced can record nothing. A cancel raises only the epoch: the holder can no longer write, but it keeps
the run until its processes have ended, so that a retry never starts beside them.
"""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

import sqlalchemy as sa

from hawkins_core.db import after, now
from hawkins_core.db.prepared import Prepared
from hawkins_core.db.tables.runs import ledger
from hawkins_core.errors import DatabaseError
from vines.errors import RunStopped
from vines.leases import presence
from vines.store.board import Board
from vines.store.journal import THIS_RUN, TOUCH, Change, Journal, load_row

T = TypeVar("T")

_SAFE_SHARE = 0.8
"""Of a lease. The rest is for ending a step before another host may start it."""
_OUTAGE_SECONDS = 60
_FRESH_SECONDS = 0.00025
"""Less than any transaction takes. For this long, a fenced write says as much as a new read would."""

_MINE = ledger.c.lease_token == sa.bindparam("token")
_FENCE = _MINE & (ledger.c.epoch == sa.bindparam("held_epoch"))
_UNCHANGED = ledger.c.version == sa.bindparam("seen")
_FENCED = TOUCH.where(_FENCE)
_FENCED_UNCHANGED = Prepared(_FENCED.where(_UNCHANGED))
_FENCED_ROUTINE = Prepared(
    ledger.update().where(THIS_RUN, _FENCE, _UNCHANGED).values(version=ledger.c.version + 1)
)
_EXTEND = ledger.update().where(THIS_RUN, _MINE)
_RENEW = _EXTEND.values(lease_expires_at=after(sa.bindparam("seconds", type_=sa.Double)), updated_at=now())
_LET_GO = _EXTEND.values(lease_token=None, lease_host=None, lease_expires_at=now())
_VERSION = Prepared(sa.select(ledger.c.version).where(THIS_RUN))


class Lease:
    """Made before the transaction that claims, so that a repeat after a lost commit knows its own token."""

    def __init__(self, journal: Journal, run_id: str) -> None:
        self.journal = journal
        self.run_id = run_id
        self.seconds = journal.database.settings.vines_lease_seconds
        self.token = secrets.token_hex(16)
        self.closed = False
        self._presence = presence.Presence(journal.database.settings, self.token)
        self._epoch = 0
        self._written = 0.0
        self._renewed = time.monotonic()
        self._known: Board | None = None
        self._lock = threading.RLock()
        self._maybe_held = self._releasing = False

    def take(self, change: Change) -> None:
        """Claim a locked run that nobody else holds."""
        row, host = change.row, self.journal.host
        self.run_id, self._maybe_held = change.run_id, True
        self._mark(time.monotonic())
        if row["lease_token"] != self.token:
            if row["lease_token"]:
                change.emit("claimed", detail=f"{host} took over from {row['lease_host']}")
            expires = row["now"] + timedelta(seconds=self.seconds)
            change.update(
                lease_token=self.token, lease_host=host, lease_expires_at=expires, epoch=row["epoch"] + 1
            )
        self._epoch = row["epoch"]

    def remember(self, board: Board) -> None:
        """Keep the run as a committed transaction left it, to spare reading it until another changes it."""
        self._known = board

    def write(self, work: Callable[[Board], T], *, routine: bool = False) -> T:
        """Run `work` in a fenced transaction, waiting out a database restart. It must be repeatable.

        A `routine` write right after a renewal leaves `updated_at`, and so two indexes, as they are.
        """

        def transaction(connection: sa.Connection) -> tuple[Board, T]:
            board = self._fence(connection, routine and self.age < 1)
            return board, work(board)

        with self._lock:
            board, result = self._patiently(lambda: self.journal.database.write(transaction, repeatable=True))
            self._known, self._written = board, time.monotonic()
            return result

    def _fence(self, connection: sa.Connection, routine: bool) -> Board:
        known, self._known = self._known, None  # `work` changes it in place, and may yet be undone
        mine = {"run": self.run_id, "token": self.token, "held_epoch": self._epoch}
        if known:
            row = known.change.row
            if (_FENCED_ROUTINE if routine else _FENCED_UNCHANGED).run(
                connection, mine | {"seen": row["version"]}
            ):
                row["version"] += 1
                return Board(Change(self.journal, connection, row), known.steps)
        held = connection.execute(_FENCED, mine).rowcount
        current = load_row(connection, self.run_id)
        if held and current:
            return Board(Change(self.journal, connection, current))
        if current and self._releasing and (current["lease_token"], current["epoch"]) == (None, self._epoch):
            raise RunStopped(f"run {self.run_id} was released, though the reply was lost", code="released")
        if current and current["halted"]:
            raise RunStopped(f"run {self.run_id} was stopped: {current['reason']}", code="cancelled")
        raise RunStopped(f"this process lost its lease on run {self.run_id}, and can record no more of it")

    def _patiently(self, call: Callable[[], T]) -> T:
        deadline = time.monotonic() + max(self.seconds, _OUTAGE_SECONDS)
        while True:
            try:
                return call()
            except DatabaseError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def is_outdated(self) -> bool:
        """Whether someone else has changed the run since the last write here."""
        with self._lock:
            if time.monotonic() - self._written < _FRESH_SECONDS and self.is_safe:
                return False
            found = self._patiently(
                lambda: self.journal.database.read(lambda c: _VERSION.rows(c, {"run": self.run_id}))
            )
            return not (found and self._known and found[0][0] == self._known.change.row["version"])

    def renew(self) -> None:
        began = time.monotonic()
        values = {"run": self.run_id, "token": self.token, "seconds": self.seconds}
        if self.journal.database.write(lambda c: c.execute(_RENEW, values).rowcount, repeatable=True):
            self._mark(began)

    def confirm(self) -> None:
        """Before starting a step: renew a lease that is nearly out, as after a freeze or an outage."""
        if not self.is_safe:
            self._patiently(self.renew)

    def _mark(self, renewed: float) -> None:
        self._renewed = renewed
        self._presence.renew(renewed, renewed + self.seconds)

    @property
    def age(self) -> float:
        """Seconds since the last renewal."""
        return time.monotonic() - self._renewed

    @property
    def is_safe(self) -> bool:
        return self.age < self.seconds * _SAFE_SHARE

    def release(self, change: Change, **columns: Any) -> None:
        """Give the run up inside a `write`, with nothing left half done."""
        self._releasing = True
        change.update(lease_token=None, lease_host=None, lease_expires_at=None, **columns)

    def close(self) -> None:
        """End the lease. A run that was not released counts as interrupted from now."""
        self.closed = True
        if self._known and self._known.change.row["lease_token"] is None:
            self._maybe_held = False
        if self._maybe_held:
            with suppress(DatabaseError):
                mine = {"run": self.run_id, "token": self.token}
                self.journal.database.write(lambda c: c.execute(_LET_GO, mine), repeatable=True)
                self._maybe_held = False
        self._presence.close(released=not self._maybe_held)
