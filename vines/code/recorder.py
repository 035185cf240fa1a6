"""What a Python run writes, apart from calling the functions. Its sync and async forms share this."""

import json
import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any

from hawkins_core.errors import Conflict, HawkinsError, InvalidInput
from vines import fields
from vines.code.context import StepContext
from vines.errors import RunStopped
from vines.leases.lease import Lease
from vines.plans import schedule
from vines.plans.definition import Definition, OnInterrupt
from vines.plans.schedule import Progress
from vines.store.board import Board, load_outputs
from vines.store.journal import Journal
from vines.store.outcome import Outcome, Sealed, seal
from vines.values import RunInfo


@lru_cache(maxsize=64)
def define(retries: int, backoff: float | timedelta, on_interrupt: OnInterrupt, redact: bool) -> Definition:
    if not isinstance(retries, int) or retries < 0:
        raise InvalidInput("retries must be a whole number, zero or more")
    if on_interrupt not in ("retry", "ask"):
        raise InvalidInput("on_interrupt must be 'retry' or 'ask'")
    delay = fields.duration("backoff", backoff)
    return Definition("python", retries=retries, backoff=delay, on_interrupt=on_interrupt, redact=redact)


@dataclass
class Call:
    """One `run.step`. `result` is meaningful once it is `done`."""

    name: str
    definition: Definition
    attempts: int = 0
    done: bool = False
    result: Any = None
    began: float = 0.0


class Recorder:
    """`lease` is None for a run that has succeeded, which only replays."""

    def __init__(
        self, journal: Journal, run: RunInfo, lease: Lease | None, past: dict[str, Progress], crashed: bool
    ) -> None:
        self.run = run
        self._journal = journal
        self._lease = lease
        self._past = past
        # A start costs a commit, so it is recorded only where it decides something: here, the crash count.
        self._record_starts = crashed
        self._named: set[str] = set()
        self._naming = threading.Lock()

    def call(self, name: str, definition: Definition) -> Call:
        fields.required("step", name)
        with self._naming:
            if name in self._named:
                raise InvalidInput(
                    f"the step name {name!r} is used twice in this run. In a loop, put the item in the name.",
                    code="duplicate_step",
                )
            self._named.add(name)
        past = self._past.get(name)
        if past and past.state == "success":
            stored = self._journal.database.read(
                lambda connection: load_outputs(connection, self.run.id, [name])
            )
            return Call(name, definition, done=True, result=stored[name])
        if past and past.state == "unknown":
            raise RunStopped(
                f"step {name!r} was interrupted, and may have done its work. If it did: `hawkins approve"
                f" {self.run.id} {name}`. To run it again: `hawkins retry {self.run.id}`.",
                code="outcome_unknown",
            )
        return Call(name, definition, past.attempts if past else 0)

    def _held(self, call: Call) -> Lease:
        if self._lease is None:
            raise Conflict(
                f"run {self.run.id} succeeded without a result for the step {call.name!r}. Use a new key.",
                code="final_state",
            )
        if self._lease.closed:
            raise Conflict(f"step {call.name!r} is outside its run's `with` block", code="run_closed")
        return self._lease

    def begin(self, call: Call) -> StepContext:
        lease = self._held(call)
        call.attempts += 1

        def start(board: Board) -> None:
            step = board.enrol(call.name, call.definition)
            if step.attempts < call.attempts:
                board.start(step)

        lease.confirm()
        if self._record_starts or call.definition.on_interrupt == "ask":
            lease.write(start)
        elif lease.is_outdated():
            lease.write(lambda board: None)  # raises after a cancel or a takeover
        call.began = time.monotonic()
        return StepContext(self._journal, self.run, call.name, call.attempts)

    def succeed(self, call: Call, context: StepContext, value: object) -> None:
        try:
            sealed = self._seal(call, context, "success", value)
        except InvalidInput as error:
            self._record(call, self._seal(call, context, "refused", error=str(error)))
            raise type(error)(f"step {call.name!r}: {error}", code=error.code) from None
        self._record(call, sealed)
        if sealed.altered:
            logging.getLogger("hawkins").warning(
                "a secret was removed from the result of step %r. Pass redact=False to keep it.", call.name
            )
        # The stored form, so that the first run and a resumed one see the same value.
        call.done, call.result = True, sealed.stored and json.loads(sealed.stored)

    def fail(self, call: Call, context: StepContext, error: BaseException) -> float | None:
        """The seconds to wait before another attempt, or None if there is to be none."""
        if not isinstance(error, Exception):
            with suppress(HawkinsError):
                self._record(call, self._seal(call, context, "stopped", error=describe(error)))
            return None
        step = self._record(call, self._seal(call, context, "failed", error=describe(error)))
        return call.definition.delay_after(step.failures) if step.state == "pending" else None

    def _seal(
        self, call: Call, context: StepContext, kind: Any, value: object = None, error: str | None = None
    ) -> Sealed:
        outcome = Outcome(kind, value, error, context.lessons, seconds=time.monotonic() - call.began)
        return seal(outcome, self._journal.secrets, redact_output=call.definition.redact)

    def _record(self, call: Call, sealed: Sealed) -> Progress:
        def finish(board: Board) -> Progress:
            step = board.enrol(call.name, call.definition)
            board.finish(step, call.attempts, sealed)
            return step

        return self._held(call).write(finish, routine=True)

    def close(self, error: BaseException | None) -> None:
        """An exception fails the run. Ctrl-C, `sys.exit` and a cancelled task only interrupt it."""
        if (lease := self._lease) is None:
            return
        reason = None if error is None else self._journal.clean(describe(error))

        def conclude(board: Board) -> None:
            waits_for_decision = reason and schedule.in_state(board.steps, "unknown")
            if not waits_for_decision:
                board.change.move("failed" if reason else "success", reason)
            lease.release(board.change)

        try:
            if error is None:
                lease.write(conclude)
            elif isinstance(error, Exception):
                with suppress(HawkinsError):  # the caller's own exception matters more
                    lease.write(conclude)
        except RunStopped as stopped:
            if stopped.code != "released":
                raise
        finally:
            lease.close()


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
