"""Claiming plans. New, detached, retried and recovered plans all go through `_claim`."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from hawkins_core.db import now
from hawkins_core.db.hints import by_index
from hawkins_core.db.tables.runs import ledger
from hawkins_core.errors import Conflict, DatabaseError, NotFound
from vines.errors import RunBusy
from vines.execution.executor import Executor
from vines.leases import presence
from vines.leases.heartbeat import Heartbeat
from vines.leases.lease import Lease
from vines.leases.standing import STALE_AFTER, is_held, is_stale
from vines.store.board import Board
from vines.store.journal import Journal, Row, run_info
from vines.store.queries import read_row
from vines.values import RunInfo

_POLL_SECONDS = 0.25
_CANDIDATES = 256
_LEASE_COLUMNS = ("orchestration_id", "due_at", "updated_at", "lease_token", "lease_host", "lease_expires_at")


def candidates(host: str, queues: Sequence[str]) -> sa.Select[*tuple[object, ...]]:
    """Due plans, oldest first. Those held on this host are among them, since their holder may be dead."""
    expires, day_ago = ledger.c.lease_expires_at, now(-STALE_AFTER.total_seconds())
    return (
        by_index(sa.select(*ledger.c[_LEASE_COLUMNS], now().label("now")), ledger, "ix_ledger_due")
        .where(
            ledger.c.due_at <= now(),
            (ledger.c.queue.is_(None) & (ledger.c.host == host)) | ledger.c.queue.in_(queues),
            ledger.c.lease_token.is_(None) | (expires <= now()) | (ledger.c.lease_host == host),
            expires.is_(None) | (expires >= day_ago),
        )
        .order_by(ledger.c.due_at)
        .limit(_CANDIDATES)
    )


@dataclass(frozen=True)
class Worker:
    journal: Journal
    heartbeat: Heartbeat
    stop: threading.Event
    grace: float = 0.0

    def _is_free(self, row: Row, asked: bool) -> bool:
        """`asked` is for a run that someone named, which may be stale or backing off."""
        if row["due_at"] is None or is_held(self.journal, row):
            return False
        return asked or (row["due_at"] <= row["now"] and not is_stale(row))

    def _claim(self, run_id: str, asked: bool = False) -> Callable[[], None] | None:
        """The work of running it, or None if another was first."""
        lease = Lease(self.journal, run_id)

        def take(connection: sa.Connection) -> tuple[Board, str | None]:
            # Read before the lock as well, which moves `updated_at` and so hides that a run is stale.
            seen = self.journal.row(connection, run_id)
            again = seen["lease_token"] == lease.token
            if not again and not self._is_free(seen, asked):
                raise RunBusy(run_id)
            change = self.journal.lock(connection, run_id)
            if not again and not self._is_free(change.row, asked):
                raise RunBusy(run_id)
            last_token = change.row["lease_token"]
            lease.take(change)
            return Board(change), last_token

        try:
            board, last_token = self.journal.database.write(take, repeatable=True)
        except BaseException as error:
            lease.close()
            if isinstance(error, RunBusy | NotFound):
                return None
            raise
        lease.remember(board)
        self.heartbeat.keep(lease)
        if last_token not in (None, lease.token):
            presence.forget(self.journal.database.settings, str(last_token))
        suspects = [
            step
            for step in board.steps.values()
            if step.state == "running" or (last_token and step.attempts and step.state != "success")
        ]
        return lambda: Executor(lease, self.stop, self.grace).run(suspects)

    def follow(self, run_id: str, patient: bool) -> RunInfo:
        """See a plan to its end, or unless `patient` to a question, whichever process does its steps."""
        row = read_row(self.journal, run_id)
        if row["kind"] != "plan":
            raise Conflict(
                f"run {run_id} is not a plan. Its own program or agent continues it.", code="not_a_plan"
            )
        while not (self.stop.is_set() or run_info(row).finished or (row["due_at"] is None and not patient)):
            if not row["queue"] and row["host"] != self.journal.host:
                raise Conflict(
                    f"run {run_id} belongs to the host {row['host']!r} and names no queue. Resume it"
                    " there, or set VINES_HOST to that name if this is the same machine.",
                    code="other_host",
                )
            due = self._is_free(row, asked=True) and row["due_at"] <= row["now"]
            if due and (work := self._claim(row["orchestration_id"], asked=True)):
                work()
            else:
                time.sleep(_POLL_SECONDS)
            row = read_row(self.journal, run_id)
        return run_info(row)

    def resume(self, run_ids: Iterable[str], concurrency: int) -> list[RunInfo]:
        def carry(run_id: str) -> RunInfo | None:
            with suppress(NotFound):
                row = read_row(self.journal, run_id)
                ours = row["host"] == self.journal.host and not self.stop.is_set()
                if ours and (work := self._claim(row["orchestration_id"])):
                    work()
                    return run_info(read_row(self.journal, run_id))
            return None

        with ThreadPoolExecutor(concurrency, "hawkins-run") as pool:
            try:
                return [run for run in pool.map(carry, run_ids) if run]
            except BaseException:
                self.stop.set()
                raise

    def serve(self, queues: Sequence[str], concurrency: int, until_idle: bool) -> None:
        query = candidates(self.journal.host, queues)
        active: set[Future[None]] = set()
        complaint = None
        with ThreadPoolExecutor(concurrency, "hawkins-run") as pool:
            try:
                while not self.stop.is_set():
                    try:
                        self._fill(query, pool, active, concurrency)
                        complaint = None
                    except DatabaseError as error:
                        if str(error) != complaint:
                            logging.getLogger("hawkins").warning("%s The worker keeps trying.", error)
                        complaint = str(error)
                    if until_idle and not active and not complaint:
                        return
                    self._collect(active)
            except BaseException:
                self.stop.set()
                raise

    def _fill(
        self,
        query: sa.Select[*tuple[object, ...]],
        pool: ThreadPoolExecutor,
        active: set[Future[None]],
        limit: int,
    ) -> None:
        if len(active) >= limit:
            return
        for row in self.journal.database.read(lambda connection: connection.execute(query).mappings().all()):
            if len(active) >= limit or self.stop.is_set():
                return
            if self._is_free(dict(row), asked=False) and (work := self._claim(row["orchestration_id"])):
                active.add(pool.submit(work))

    def _collect(self, active: set[Future[None]]) -> None:
        if not active:
            time.sleep(_POLL_SECONDS)
        for future in wait(active, _POLL_SECONDS, FIRST_COMPLETED).done:
            active.remove(future)
            if error := future.exception():
                problem = self.journal.clean(str(error))
                logging.getLogger("hawkins").warning("a run was left for the next claim: %s", problem)
