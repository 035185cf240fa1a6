"""Which steps may start, and when a plan is over."""

import graphlib
from collections.abc import Mapping
from dataclasses import dataclass

from vines.plans.definition import Definition
from vines.values import StepState


@dataclass
class Progress:
    """How far one step has come. `ready_at` is the end of its back-off, on the monotonic clock."""

    id: str
    position: int
    definition: Definition
    state: StepState = "pending"
    attempts: int = 0
    failures: int = 0
    crashes: int = 0
    error: str | None = None
    ready_at: float = 0.0
    stored: bool = True


Steps = Mapping[str, Progress]


def in_state(steps: Steps, *states: StepState) -> list[Progress]:
    return [step for step in steps.values() if step.state in states]


def unblocked(steps: Steps) -> list[Progress]:
    """The pending steps that have all they need, in the plan's order. After a failure nothing new starts."""
    if in_state(steps, "failed"):
        return []
    done = {step.id for step in steps.values() if step.state == "success"}
    return [
        step for step in steps.values() if step.state == "pending" and done.issuperset(step.definition.needs)
    ]


def verdict(steps: Steps) -> tuple[str, str | None] | None:
    """The run's final state and its reason, once there is one. Steps under way are left to finish."""
    states = {step.state for step in steps.values()}
    if states == {"success"}:
        return "success", None
    if "failed" in states and "running" not in states:
        failed = in_state(steps, "failed")[0]
        return "failed", f"step {failed.id!r} failed: {failed.error}"
    return None


def downstream(steps: Steps, first: str) -> set[str]:
    """`first` and every step that rests on it. In Python code, that is every later one."""
    if steps[first].definition.kind == "python":
        return {step.id for step in steps.values() if step.position >= steps[first].position}
    found = {first}
    order = graphlib.TopologicalSorter({step.id: step.definition.needs for step in steps.values()})
    for step_id in order.static_order():
        if not found.isdisjoint(steps[step_id].definition.needs):
            found.add(step_id)
    return found
