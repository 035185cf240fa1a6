"""Carrying one claimed plan as far as it can go.

Each transaction records the attempts that ended and starts those that follow, so a step costs one commit.
"""

import queue
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from vines.errors import RunStopped
from vines.execution import leftovers
from vines.execution.attempt import StepAttempt
from vines.leases.lease import Lease
from vines.plans import schedule
from vines.plans.schedule import Progress
from vines.store.board import Board, load_outputs
from vines.store.journal import load_row
from vines.store.outcome import Outcome, Sealed, seal

_POLL_SECONDS = 0.2
_LONGEST_HELD_BACKOFF = 10

Ended = list[tuple[StepAttempt, Sealed]]


@dataclass(frozen=True)
class _Next:
    attempts: list[StepAttempt]
    wake_at: float
    over: bool


class Executor:
    """Once `stop` is set nothing new starts, and steps under way get `grace` seconds to finish."""

    def __init__(self, lease: Lease, stop: threading.Event, grace: float) -> None:
        self._lease = lease
        self._stop = stop
        self._grace = grace
        self._active: dict[str, tuple[StepAttempt, threading.Thread]] = {}
        self._results: queue.SimpleQueue[tuple[StepAttempt, Sealed]] = queue.SimpleQueue()
        self._stopped_at: float | None = None

    def run(self, suspects: list[Progress]) -> None:
        """`suspects` are the steps whose processes the last holder may have left behind."""
        settings = self._lease.journal.database.settings
        try:
            if suspects:
                leftovers.end_leftovers(settings, self._lease.run_id, suspects)
                self._lease.write(Board.record_crash)
            self._drive()
        except RunStopped:
            pass
        finally:
            for attempt, _ in self._active.values():
                attempt.stop.set()
            for _, thread in self._active.values():
                thread.join()
            self._lease.close()

    def _drive(self) -> None:
        ended: Ended = []
        while True:
            following = self._lease.write(partial(self._advance, ended))
            if following.over:
                return
            self._lease.confirm()  # the write may have waited for the database
            for attempt in following.attempts:
                thread = threading.Thread(target=self._perform, args=(attempt,), name="hawkins-step")
                self._active[attempt.step_id] = (attempt, thread)
                thread.start()
            ended = self._wait(following.wake_at)

    def _advance(self, ended: Ended, board: Board) -> _Next:
        for attempt, sealed in ended:
            board.finish(board.steps[attempt.step_id], attempt.number, sealed)
        change, clock = board.change, time.monotonic()
        pending = board.settle()
        if not self._stop.is_set():
            room = change.row["parallel"] - len(schedule.in_state(board.steps, "running"))
            for step in [step for step in pending if step.ready_at <= clock][:room]:
                board.start(step)
        running = schedule.in_state(board.steps, "running")
        wake_at = min((step.ready_at for step in pending if step.ready_at > clock), default=float("inf"))
        if running:
            # Read from the board, so that a repeat after a lost commit still launches what that one started.
            new = [self._attempt(board, step) for step in running if step.id not in self._active]
            return _Next(new, wake_at, over=False)
        if not pending:
            self._lease.release(change, due_at=None)
        elif not self._stop.is_set():
            if wake_at - clock <= _LONGEST_HELD_BACKOFF:
                return _Next([], wake_at, over=False)
            row = load_row(change.connection, change.run_id) or change.row
            self._lease.release(change, due_at=row["now"] + timedelta(seconds=wake_at - clock))
        return _Next([], wake_at, over=True)

    def _attempt(self, board: Board, step: Progress) -> StepAttempt:
        change = board.change
        inputs = load_outputs(change.connection, change.run_id, step.definition.needs)
        folder = change.row["folder"]
        return StepAttempt(
            self._lease, change.run, folder, step.id, step.position, step.attempts, step.definition, inputs
        )

    def _perform(self, attempt: StepAttempt) -> None:
        secrets = self._lease.journal.secrets
        try:
            sealed = seal(attempt.perform(), secrets, redact_output=attempt.definition.redact)
        except Exception as error:  # a thread that died in silence would hold the run for ever
            sealed = seal(Outcome("refused", error=f"{type(error).__name__}: {error}"), secrets)
        self._results.put((attempt, sealed))

    def _wait(self, wake_at: float) -> Ended:
        """Until an attempt ends, a back-off is over or someone else changes the run."""
        ended: Ended = []
        while not ended:
            with suppress(queue.Empty):
                ended.append(
                    self._results.get(timeout=max(0, min(_POLL_SECONDS, wake_at - time.monotonic())))
                )
                while True:
                    ended.append(self._results.get_nowait())
            if self._stop.is_set():
                self._wind_down()
                if not self._active:
                    break
            if not ended and (time.monotonic() >= wake_at or self._lease.is_outdated()):
                break
        for attempt, _ in ended:
            self._active.pop(attempt.step_id)[1].join()
        return ended

    def _wind_down(self) -> None:
        self._stopped_at = self._stopped_at or time.monotonic()
        if time.monotonic() >= self._stopped_at + self._grace:
            for attempt, _ in self._active.values():
                attempt.stop.set()
