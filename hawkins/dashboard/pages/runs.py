"""The list of runs."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from hawkins.dashboard.visit import PAGE_SIZE, Batch, View, Visit
from hawkins_core.db import Database
from hawkins_core.db.tables.runs import steps
from hawkins_core.errors import InvalidInput
from vines.values import UNFINISHED, RunInfo

_TABS = {"": (), "active": UNFINISHED, "success": ("success",), "failed": ("failed",)}
_STEP_STATES = (
    sa.select(steps.c.orchestration_id, steps.c.state, sa.func.count())
    .where(steps.c.orchestration_id.in_(sa.bindparam("ids", expanding=True)))
    .group_by(steps.c.orchestration_id, steps.c.state)
)


def listing(visit: Visit) -> View:
    ledger = visit.hawkins.ledger
    tab = visit.get("state") or ""
    if tab not in _TABS:
        raise InvalidInput("state must be active, success or failed")
    found = ledger.runs(
        states=_TABS[tab],
        kind=visit.get("kind"),
        topic=visit.get("topic"),
        text=visit.get("q"),
        before=visit.get("after"),
        limit=PAGE_SIZE + 1,
    )
    runs = Batch.of(found, lambda run: run.cursor)
    counts = ledger.counts()
    tabs = {name: sum(counts.get(state, 0) for state in states or counts) for name, states in _TABS.items()}
    progress = _progress(visit.hawkins.database, runs.items)
    return View("runs.html", {"runs": runs, "tab": tab, "tabs": tabs, "progress": progress})


def _progress(database: Database, runs: Sequence[RunInfo]) -> dict[str, Counter[str]]:
    """How many steps of each run are in each state."""
    progress = defaultdict[str, Counter[str]](Counter)
    values = {"ids": [run.id for run in runs]}
    for run_id, state, count in database.read(lambda c: c.execute(_STEP_STATES, values).all()):
        progress[run_id][state] = count
    return progress
