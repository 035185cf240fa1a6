"""Entering and leaving a Python run, with `with` or `async with`."""

import asyncio
import uuid
from typing import Any

import sqlalchemy as sa

from vines.code.async_run import AsyncRun, to_the_end
from vines.code.recorder import Recorder
from vines.code.run import Run
from vines.errors import RunBusy, RunStopped
from vines.leases import presence
from vines.leases.heartbeat import Heartbeat
from vines.leases.lease import Lease
from vines.leases.standing import is_held
from vines.plans import schedule
from vines.store.board import Board, load_steps
from vines.store.journal import Change, Journal, run_info
from vines.store.opening import require_same


class RunScope:
    """What `Ledger.run` returns."""

    def __init__(
        self, journal: Journal, heartbeat: Heartbeat, objective: str, key: str | None, columns: dict[str, Any]
    ) -> None:
        self._journal = journal
        self._heartbeat = heartbeat
        self._objective = objective
        self._key = key
        self._columns = columns
        self._recorder: Recorder | None = None

    def __enter__(self) -> Run:
        return Run(self._open())

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.close(error)

    async def __aenter__(self) -> AsyncRun:
        try:
            return AsyncRun(await to_the_end(self._open))
        except asyncio.CancelledError as error:
            await self.__aexit__(None, error, None)  # else the lease just taken would be renewed for ever
            raise

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        await to_the_end(lambda: self.__exit__(kind, error, trace))

    def _open(self) -> Recorder:
        lease = Lease(self._journal, str(uuid.uuid4()))
        try:
            recorder, board, last_token = self._journal.database.write(
                lambda connection: self._claim(connection, lease), repeatable=True
            )
            if board and board.change.finished:
                raise _halted(board.change)
        except BaseException:
            lease.close()
            raise
        if last_token not in (None, lease.token):
            presence.forget(self._journal.database.settings, str(last_token))
        if board:
            lease.remember(board)
            self._heartbeat.keep(lease)
        else:
            lease.close()
        self._recorder = recorder
        return recorder

    def _claim(self, connection: sa.Connection, lease: Lease) -> tuple[Recorder, Board | None, str | None]:
        journal, columns = self._journal, self._columns
        if change := journal.create(
            connection, lease.run_id, "python", self._objective, self._key, **columns
        ):
            lease.take(change)
            return Recorder(journal, change.run, lease, {}, crashed=False), Board(change, {}), None
        row = journal.keyed(connection, self._key) or journal.row(connection, lease.run_id)
        require_same(row, "python", None)
        if row["state"] != "success":
            change = journal.lock(connection, row["orchestration_id"])
            row = change.row
        if change is None or row["state"] == "success":
            past = load_steps(connection, row["orchestration_id"], row["now"])
            return Recorder(journal, run_info(row), None, past, crashed=False), None, None
        last_token = row["lease_token"]
        board = self._take_over(change, lease)
        crashed = last_token not in (None, lease.token) or any(step.crashes for step in board.steps.values())
        return Recorder(journal, change.run, lease, dict(board.steps), crashed), board, last_token

    def _take_over(self, change: Change, lease: Lease) -> Board:
        row = change.row
        if row["halted"]:
            raise _halted(change)
        if row["lease_token"] != lease.token and is_held(self._journal, row):
            raise RunBusy(
                f"the key {self._key!r} is in use: run {change.run_id} is running in another process on"
                f" {row['lease_host']}. Wait for it, or end it with `hawkins cancel {change.run_id}`."
            )
        lease.take(change)
        board = Board(change)
        change.move("executing")
        if failed := schedule.in_state(board.steps, "failed"):
            board.reset(failed)
        board.record_crash()
        if capped := schedule.in_state(board.steps, "failed"):
            change.move("failed", f"step {capped[0].id!r} failed: {capped[0].error}", halted=True)
        return board


def _halted(change: Change) -> RunStopped:
    return RunStopped(
        f"run {change.run_id} was stopped: {change.row['reason']}. `hawkins retry` with its id reopens it.",
        code="cancelled",
    )
