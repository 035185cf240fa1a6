"""One run, and the operator's decisions about it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise

from hawkins.dashboard import graph
from hawkins.dashboard.tickets import tickets_of
from hawkins.dashboard.visit import PAGE_SIZE, Redirect, Reply, Slice, Unchanged, View, Visit, link
from hawkins.learning.reports import Use
from hawkins_core.clock import utc_now
from vines.values import Attempt, RunInfo, Step

_THINNEST = 0.6
_URGENCY = ("waiting", "unknown", "failed", "running")


@dataclass(frozen=True)
class Bar:
    """An attempt's place on the timeline, in percent of the whole."""

    attempt: Attempt
    left: float
    width: float


def show(visit: Visit) -> Reply:
    hawkins, now = visit.hawkins, utc_now()
    if visit.version and (run := hawkins.ledger.get(visit.id)) and visit.version == _version(run, now):
        return Unchanged()
    detail = hawkins.ledger.show(visit.id)
    run = detail.run
    steps = _in_sequence(detail.steps) if run.kind == "python" else list(detail.steps)
    chosen = next((step for step in steps if step.id == visit.fields.get("step")), None)
    is_large = len(steps) > graph.MOST_NODES
    centre = chosen or _most_urgent(steps)
    drawn = graph.around(steps, centre) if is_large and centre else steps
    page = visit.number("steps") or (steps.index(chosen) // PAGE_SIZE + 1 if chosen else 1)
    memory = hawkins.learning.of_run(run.id)
    values = {
        "run": run,
        "version": _version(run, now),
        "all_steps": steps,
        "steps": Slice.of(steps, page),
        "states": Counter(step.state for step in steps),
        "decisions": [step for step in steps if step.state in ("waiting", "unknown") and not run.finished],
        "chosen": chosen,
        "centre": centre,
        "is_large": is_large,
        "graph": graph.layout(drawn),
        "bars": Slice.of(timeline(detail.attempts, now), visit.number("attempts")),
        "history": Slice.of(detail.history[::-1], visit.number("history")),
        "uses": Slice.of(_by_fragment(memory.uses), visit.number("uses")),
        "lessons": Slice.of(memory.lessons, visit.number("lessons")),
        "tickets": tickets_of(hawkins.database, run),
    }
    return View("run.html", values)


def approve(visit: Visit) -> Redirect:
    visit.hawkins.ledger.approve(visit.id, visit.fields.get("step", ""), note=visit.get("note"))
    return _back(visit, "approved")


def reject(visit: Visit) -> Redirect:
    visit.hawkins.ledger.reject(visit.id, visit.fields.get("step", ""), note=visit.get("note"))
    return _back(visit, "rejected")


def retry(visit: Visit) -> Redirect:
    visit.hawkins.ledger.retry(visit.id, from_step=visit.fields.get("step"))
    return _back(visit, "retried")


def cancel(visit: Visit) -> Redirect:
    visit.hawkins.ledger.cancel(visit.id, reason=visit.get("reason"))
    return _back(visit, "cancelled")


def timeline(attempts: Sequence[Attempt], now: datetime) -> list[Bar]:
    spans = sorted(
        ((each.started_at, each.finished_at or now, each) for each in attempts), key=lambda s: s[0]
    )
    if not spans:
        return []
    first = spans[0][0]
    percent = (max(end for _, end, _ in spans) - first).total_seconds() / 100 or 1
    return [
        Bar(
            attempt,
            left=round(min((start - first).total_seconds() / percent, 100 - _THINNEST), 2),
            width=round(max((end - start).total_seconds() / percent, _THINNEST), 2),
        )
        for start, end, attempt in spans
    ]


def _by_fragment(uses: Sequence[Use]) -> list[list[Use]]:
    """Those that a step relied on come before those that were only shown."""
    groups = defaultdict[str, list[Use]](list)
    for use in sorted(uses, key=lambda use: use.outcome == "shown"):
        groups[use.fragment.fragment_id].append(use)
    return list(groups.values())


def _in_sequence(steps: Sequence[Step]) -> list[Step]:
    """Python code declares no needs, so its steps are drawn in the order in which they were recorded."""
    return [*steps[:1], *(replace(step, needs=(before.id,)) for before, step in pairwise(steps))]


def _most_urgent(steps: Sequence[Step]) -> Step | None:
    urgent = (step for state in _URGENCY for step in steps if step.state == state)
    return next(urgent, steps[0] if steps else None)


def _version(run: RunInfo, now: datetime) -> str:
    """It changes every ten seconds too, since ages, tickets and lessons move without the run's row."""
    return f"{run.version}.{int(now.timestamp()) // 10}"


def _back(visit: Visit, done: str) -> Redirect:
    return Redirect(link(f"/ui/runs/{visit.id}", done=done))
