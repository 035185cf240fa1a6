"""Opening runs: plain records, and plans under their keys."""

import uuid
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from hawkins_core.errors import Conflict, InvalidInput
from vines import fields
from vines.leases.standing import is_held, is_stale
from vines.plans.definition import Plan
from vines.store.board import Board
from vines.store.journal import Change, Journal, Row, run_info
from vines.values import RunInfo, RunKind


def open_record(journal: Journal, objective: str, given_id: str | None, **columns: Any) -> RunInfo:
    run_id = str(given_id).strip().lower() if given_id else str(uuid.uuid4())
    if not fields.is_uuid(run_id):
        raise InvalidInput("a run's id must be a UUID. Leave it out to get one.", code="bad_id")

    def create(connection: sa.Connection) -> RunInfo:
        if change := journal.create(connection, run_id, "record", objective, None, **columns):
            return change.run
        if given_id:
            raise Conflict(f"the id {run_id} is taken. Leave it out to get a new one.", code="duplicate_id")
        return run_info(journal.row(connection, run_id))

    return journal.database.write(create, repeatable=not given_id)


def require_same(row: Row, kind: RunKind, plan_digest: str | None) -> None:
    if (row["kind"], row["plan_digest"]) != (kind, plan_digest):
        raise Conflict(
            f"the key {row['run_key']!r} belongs to run {row['orchestration_id']}, with a different plan."
            " Use another key, or the plan as it was.",
            code="key_conflict",
        )


def open_plan(journal: Journal, plan: Plan, key: str | None, folder: Path | None) -> RunInfo:
    """The run that has `key`, or a new one. With a `folder` it is for workers, else for its author."""
    if not plan.objective:
        raise InvalidInput("the plan needs an `objective`", code="bad_plan")
    objective, run_id = plan.objective, str(uuid.uuid4())
    kind: RunKind = "plan" if folder else "agent"
    columns = {"state": "planning", "topic": plan.topic, "mirrored": plan.linear, "plan_digest": plan.digest}
    where = {"folder": str(folder), "host": journal.host, "queue": plan.queue, "parallel": plan.parallel}
    placed = where if folder else {}

    def create(connection: sa.Connection) -> RunInfo:
        if change := journal.create(connection, run_id, kind, objective, key, **columns, **placed):
            if folder:
                change.update(due_at=change.row["now"])
            _lay_out(change, plan)
            return change.run
        row = journal.keyed(connection, key) or journal.row(connection, run_id)
        require_same(row, kind, plan.digest)
        if row["due_at"] and is_stale(row):  # its own key asks for it, so workers may take it again
            change = journal.lock(connection, row["orchestration_id"])
            if not is_held(journal, change.row):
                change.update(lease_expires_at=change.row["now"])
        return run_info(row)

    return journal.database.write(create, repeatable=True)


def add_plan(change: Change, plan: Plan) -> RunInfo:
    """Give steps to a record."""
    row = change.row
    if (row["kind"], row["plan_digest"]) == ("agent", plan.digest):
        return change.run
    if row["kind"] != "record" or change.finished:
        raise Conflict(f"run {change.run_id} is finished or has other steps already. Open a new run.")
    change.update(
        kind="agent",
        plan_digest=plan.digest,
        topic=plan.topic or row["topic"],
        mirrored=plan.linear or row["mirrored"],
    )
    if row["state"] == "init":
        change.move("planning")
    _lay_out(change, plan)
    return change.run


def _lay_out(change: Change, plan: Plan) -> None:
    board = Board(change, {})
    board.lay_out(plan.steps)
    board.settle()
