"""The steps of a locked run, and every move that a step can make.

pending → running → success | failed | unknown | cancelled, or back to pending for another attempt.
An approval goes from pending to waiting. `waiting` and `unknown` end only by someone's decision.
"""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from hawkins_core.db import now
from hawkins_core.db.prepared import Prepared
from hawkins_core.db.tables.runs import steps
from hawkins_core.errors import NotFound
from vines.events import EventKind, StepOutline
from vines.plans import schedule
from vines.plans.definition import Definition
from vines.plans.schedule import Progress
from vines.store.journal import Change
from vines.store.outcome import Outcome, Sealed, seal
from vines.values import StepState

_OF_RUN = steps.c.orchestration_id == sa.bindparam("run")
_THIS_STEP = _OF_RUN & (steps.c.step_id == sa.bindparam("step"))
_PROGRESS = (
    "step_id",
    "position",
    "definition",
    "state",
    "attempts",
    "failures",
    "crashes",
    "error",
    "retry_at",
)
_LOAD = sa.select(*steps.c[_PROGRESS]).where(_OF_RUN).order_by(steps.c.position)
_OUTPUTS = sa.select(steps.c.step_id, steps.c.output).where(
    _OF_RUN, steps.c.step_id.in_(sa.bindparam("ids", expanding=True))
)
_CHANGE = steps.update().where(_THIS_STEP)
_UPDATE = Prepared(_CHANGE)
_START = Prepared(_CHANGE.values(started_at=now(), finished_at=None, output=None, retry_at=None))
_END = Prepared(_CHANGE.values(finished_at=now(), retry_at=now(sa.bindparam("delay", type_=sa.Double))))
_INSERT_ENDED = Prepared(
    steps.insert().values(started_at=now(sa.bindparam("since", type_=sa.Double)), finished_at=now())
)


def load_steps(connection: sa.Connection, run_id: str, moment: datetime) -> dict[str, Progress]:
    """`moment` is the database's present time."""
    found, clock = {}, time.monotonic()
    for step_id, position, stored, *progress, retry_at in connection.execute(_LOAD, {"run": run_id}):
        found[step_id] = Progress(step_id, position, Definition.from_stored(stored), *progress)
        found[step_id].ready_at = clock + ((retry_at or moment) - moment) / timedelta(seconds=1)
    return found


def load_outputs(connection: sa.Connection, run_id: str, step_ids: Iterable[str]) -> dict[str, Any]:
    ids = list(step_ids)
    stored = dict(connection.execute(_OUTPUTS, {"run": run_id, "ids": ids}).all()) if ids else {}
    return {step_id: json.loads(stored.get(step_id) or "null") for step_id in ids}


class Board:
    def __init__(self, change: Change, known: dict[str, Progress] | None = None) -> None:
        self.change = change
        self.steps = (
            load_steps(change.connection, change.run_id, change.row["now"]) if known is None else known
        )

    def step(self, step_id: str) -> Progress:
        if step_id not in self.steps:
            raise NotFound(f"the run has no step {step_id!r:.130}. See `hawkins show {self.change.run_id}`.")
        return self.steps[step_id]

    def lay_out(self, definitions: Mapping[str, Definition]) -> None:
        added = [self.enrol(step_id, definition) for step_id, definition in definitions.items()]
        self._insert(added)
        self.change.emit("planned", detail=f"{len(added)} steps", steps=self.outlines(added))

    def outlines(self, chosen: Iterable[Progress]) -> tuple[StepOutline, ...]:
        outlines = (step.definition.outline(step.id) for step in chosen)
        return tuple(
            replace(each, text=each.text and self.change.journal.clean(each.text)) for each in outlines
        )

    def enrol(self, step_id: str, definition: Definition) -> Progress:
        """The step of that name. One that is new is stored with its first move."""
        if step_id not in self.steps:
            self.steps[step_id] = Progress(step_id, len(self.steps), definition, stored=False)
        self.steps[step_id].definition = definition
        return self.steps[step_id]

    def start(self, step: Progress) -> None:
        if not step.stored:
            self._insert([step])
        approval = step.definition.kind == "approval"
        step.state, step.error = "waiting" if approval else "running", None
        step.attempts += 1
        self._update(_START, step)
        if step.definition.agent:
            self.change.update(last_agent_active=step.definition.agent)
        self.change.move("executing")
        if approval:
            self._emit("step_waiting", step, detail=self.change.journal.clean(step.definition.text or ""))
        else:
            self._emit("step_started", step)

    def finish(self, step: Progress, attempt: int, sealed: Sealed) -> None:
        """Record how an attempt ended, once: after a lost commit this is called again."""
        if attempt < step.attempts or (attempt == step.attempts and step.state != "running"):
            return
        step.attempts = attempt
        kind = sealed.outcome.kind
        if kind in ("stopped", "crashed", "unknown"):
            self._cut_short(step, sealed)
        else:
            self.decide(step, sealed)

    def decide(self, step: Progress, sealed: Sealed) -> None:
        """Record a success or a failure."""
        if sealed.outcome.kind == "success":
            self._end(step, "success", "step_finished", sealed)
            return
        step.failures += 1
        if sealed.outcome.kind == "failed" and step.failures <= step.definition.retries:
            self._end(step, "pending", "step_failed", sealed, step.definition.delay_after(step.failures))
        else:
            self._end(step, "failed", "step_failed", sealed)

    def _cut_short(self, step: Progress, sealed: Sealed) -> None:
        reported = load_outputs(self.change.connection, self.change.run_id, [step.id])[step.id]
        if step.state == "running" and reported is not None:
            self.decide(step, seal(Outcome("success", reported), (), redact_output=False))
            return
        step.crashes += sealed.outcome.kind == "crashed"
        if sealed.outcome.kind == "unknown" or step.definition.on_interrupt == "ask":
            self._end(step, "unknown", "step_unknown", sealed)
        elif step.crashes >= step.definition.max_crashes:
            error = f"its process crashed {step.crashes} times, so it is not tried again"
            self._end(step, "failed", "step_failed", replace(sealed, error=error))
        else:
            self._end(step, "pending", "step_interrupted", sealed)

    def record_crash(self) -> None:
        """For a new holder: whatever is still marked as running died with the last one."""
        crashed = seal(Outcome("crashed", error="its process died or stopped answering"), ())
        for step in schedule.in_state(self.steps, "running"):
            self.finish(step, step.attempts, crashed)

    def report_early(self, step: Progress, sealed: Sealed) -> None:
        """Keep a success that was reported while the attempt's process had not ended yet."""
        self._update(_UPDATE, step, output=sealed.stored)

    def cancel(self, chosen: Iterable[Progress], reason: str) -> None:
        cancelled = seal(Outcome("stopped", error=reason), ())
        for step in chosen:
            self._end(step, "cancelled", "step_cancelled", cancelled)

    def reset(self, chosen: list[Progress]) -> None:
        for step in chosen:
            step.state, step.failures, step.crashes, step.error, step.ready_at = "pending", 0, 0, None, 0.0
            self._update(_UPDATE, step, output=None, started_at=None, finished_at=None, retry_at=None)
        names = ", ".join(step.id for step in chosen)
        self.change.emit("retried", detail=names[:1000] or None, steps=self.outlines(chosen))

    def settle(self) -> list[Progress]:
        """Ask the approvals that are due, and end the run if it is over. Gives the steps that may start."""
        if self.change.finished:
            return []
        if verdict := schedule.verdict(self.steps):
            self.cancel(schedule.in_state(self.steps, "waiting"), "the run failed before it was answered")
            self.change.move(*verdict)
            return []
        unblocked = schedule.unblocked(self.steps)
        for step in unblocked:
            if step.definition.kind == "approval":
                self.start(step)
        return [step for step in unblocked if step.state == "pending"]

    def _end(
        self, step: Progress, state: StepState, kind: EventKind, sealed: Sealed, delay: float = 0.0
    ) -> None:
        step.state, step.error, step.ready_at = state, sealed.error, time.monotonic() + delay
        took = sealed.outcome.seconds
        if step.stored:
            self._update(_END, step, output=sealed.stored, delay=delay)
        else:
            row = self._first_row(step) | {"output": sealed.stored, "since": -(took or 0.0)}
            _INSERT_ENDED.defer(self.change.connection, row)
        self._emit(
            kind,
            step,
            seconds=took,
            output=sealed.text,
            error=sealed.error,
            final=state != "pending",
            crashed=sealed.outcome.kind == "crashed",
            lessons=sealed.lessons,
            used=tuple(sealed.outcome.used),
        )

    def _emit(self, kind: EventKind, step: Progress, **facts: Any) -> None:
        self.change.emit(kind, step_id=step.id, attempt=step.attempts, agent=step.definition.agent, **facts)

    def _insert(self, added: list[Progress]) -> None:
        self.change.connection.execute(steps.insert(), [self._first_row(step) for step in added])

    def _first_row(self, step: Progress) -> dict[str, Any]:
        step.stored = True
        identity = {"orchestration_id": self.change.run_id, "step_id": step.id, "position": step.position}
        return identity | {"definition": step.definition.stored} | _counts(step)

    def _update(self, statement: Prepared, step: Progress, **columns: Any) -> None:
        if step.definition.kind == "python":  # the code may have changed its options since the last attempt
            columns["definition"] = step.definition.stored
        statement.defer(
            self.change.connection, {"run": self.change.run_id, "step": step.id} | _counts(step) | columns
        )


def _counts(step: Progress) -> dict[str, Any]:
    return {name: getattr(step, name) for name in ("state", "attempts", "failures", "crashes", "error")}
