"""Sending the outbox. Any number of processes may do so: each holds one run at a time, to keep its order."""

import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Collection

import psutil
import sqlalchemy as sa

from hawkins_core.db import Database, after, now
from hawkins_core.db.tables.linear import mirrors, outbox, tickets
from hawkins_core.db.tables.runs import ledger
from vines.linear.client import LinearClient
from vines.linear.mirror.sending import Outcome, Sender
from vines.linear.mirror.writes import (
    PARENT,
    Write,
    enqueue_state,
    lock_run,
    next_write,
    note_failure,
    runs_with_work,
    status_after,
)
from vines.linear.parents import remember
from vines.linear.replies import Failure
from vines.linear.verdicts import Identity

_REQUESTS_A_HOLD = 5
_ERRORS_A_PASS = 3

_log = logging.getLogger("hawkins")


class Drainer:
    def __init__(self, database: Database, client: LinearClient, stop: threading.Event) -> None:
        self._database = database
        self._sender = Sender(client, database.settings)
        self._stop = stop
        self._holder = f"{socket.gethostname()} {os.getpid()} {uuid.uuid4().hex}"
        self._hold_seconds = _REQUESTS_A_HOLD * database.settings.linear_timeout_seconds
        self._errors = 0
        self.failures = 0
        """How many writes have failed since one last went through."""
        self.failed_at = 0.0

    def drain(self, run_ids: Collection[str] | None, *, impatient: bool) -> Failure | None:
        """One pass over the writes that are due, or over all if `impatient`. Returns what cut it short."""
        self._errors = 0
        for run_id in self._database.read(lambda connection: runs_with_work(connection, run_ids, impatient)):
            if self._stop.is_set():
                break
            if not self._hold(run_id):
                continue
            try:
                if outage := self._drain_run(run_id, impatient):
                    return outage
            finally:
                if not self._stop.is_set():
                    self.release(run_id)
        return None

    def release(self, run_id: str | None = None) -> None:
        mine = mirrors.update().where(mirrors.c.holder == self._holder).values(holder=None, held_until=None)
        statement = mine.where(mirrors.c.orchestration_id == run_id) if run_id else mine
        self._database.write(lambda connection: connection.execute(statement), repeatable=True)

    def _drain_run(self, run_id: str, impatient: bool) -> Failure | None:
        last_id, passing = 0, False
        while write := self._next(run_id, last_id, impatient):
            last_id = write.id
            if passing and write.aside:
                continue  # so that a few writes that keep failing cannot use up the pass
            outcome = self._sender.send(write)
            if self._stop.is_set() or not self._settle(write, outcome):
                break
            failure = outcome.failure
            if failure is None or failure.is_final:
                self.failures = self._errors = 0
                # One warning is enough for a refused parent and all that needed it.
                if failure and (write.kind == "parent" or write.tickets[PARENT].team_id):
                    _log.warning("a write for run %s is dropped: %s", run_id, failure.message)
                continue
            self.failures, self.failed_at = self.failures + 1, time.monotonic()
            self._errors += failure.cause not in ("no_team", "other_workspace")
            passing = status_after(write, failure) == "aside"
            if (failure.is_outage and not passing) or self._errors >= _ERRORS_A_PASS:
                return failure
            if not passing:
                break
        return None

    def _next(self, run_id: str, last_id: int, impatient: bool) -> Write | None:
        return self._database.read(lambda connection: next_write(connection, run_id, last_id, impatient))

    def _hold(self, run_id: str) -> bool:
        this = mirrors.c.orchestration_id == run_id
        query = sa.select(mirrors.c.holder, mirrors.c.held_until > now()).where(this)
        holder, in_force = self._database.read(lambda c: c.execute(query).first()) or (None, False)
        if holder not in (None, self._holder) and in_force and not _has_died(holder):
            return False
        take = mirrors.update().where(this, mirrors.c.holder == holder)
        take = take.values(holder=self._holder, held_until=after(self._hold_seconds))
        return self._database.write(lambda c: bool(c.execute(take).rowcount), repeatable=True)

    def _settle(self, write: Write, outcome: Outcome) -> bool:
        """Record the outcome. False if another drainer took the run over meanwhile."""

        def settle(connection: sa.Connection) -> bool:
            if not lock_run(connection, write.run_id):
                return False
            mine = mirrors.update().where(
                mirrors.c.orchestration_id == write.run_id, mirrors.c.holder == self._holder
            )
            if not connection.execute(mine.values(held_until=after(self._hold_seconds))).rowcount:
                if write.kind == "state":  # this one may have landed after a newer one
                    enqueue_state(connection, write.run_id, write.step_id)
                return False
            _store_issues(connection, write, outcome)
            if outcome.failure:
                note_failure(connection, write, outcome.failure)
            else:
                connection.execute(outbox.delete().where(outbox.c.write_id == write.id))
            return True

        return self._database.write(settle, repeatable=True)


def _store_issues(connection: sa.Connection, write: Write, outcome: Outcome) -> None:
    run_id = write.run_id
    for step_id, issue in outcome.issues.items():
        ticket = tickets.update().where(tickets.c.orchestration_id == run_id, tickets.c.step_id == step_id)
        connection.execute(ticket.values(issue_id=issue.id, team_id=issue.team.id, url=issue.url))
    if not (parent := outcome.issues.get(PARENT)):
        return
    mirror = mirrors.update().where(mirrors.c.orchestration_id == run_id)
    connection.execute(mirror.values(organization_id=outcome.organization_id))
    reference = write.tickets[PARENT].issue_id
    if write.payload:  # people know a ticket by its identifier, which only now exists
        run = ledger.update().where(
            ledger.c.orchestration_id == run_id, ledger.c.linear_parent_id == reference
        )
        connection.execute(run.values(linear_parent_id=parent.identifier))
        reference = parent.identifier
    remember(
        connection,
        run_id,
        reference,
        Identity(parent.id, parent.team.id, outcome.organization_id, parent.url),
    )


def _has_died(holder: str) -> bool:
    """A wrong guess costs only a repeated request or a longer wait."""
    host, pid, _ = holder.rsplit(" ", 2)
    try:
        return host == socket.gethostname() and psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)
