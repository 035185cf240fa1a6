"""VINES: a ledger of work that resumes where it stopped."""

from typing import TYPE_CHECKING

from hawkins_core.lazy import exports

if TYPE_CHECKING:
    from vines.activation import triage
    from vines.code.async_run import AsyncRun
    from vines.code.context import current_step
    from vines.code.run import Run
    from vines.errors import RunBusy, RunStopped
    from vines.ledger import Ledger
    from vines.values import ResumePoint, RunDetail, RunInfo, Step, Turn

__all__ = [
    "AsyncRun",
    "Ledger",
    "ResumePoint",
    "Run",
    "RunBusy",
    "RunDetail",
    "RunInfo",
    "RunStopped",
    "Step",
    "Turn",
    "current_step",
    "triage",
]

__getattr__ = exports(
    __name__,
    {
        "AsyncRun": "vines.code.async_run",
        "Ledger": "vines.ledger",
        "Run": "vines.code.run",
        "current_step": "vines.code.context",
        "triage": "vines.activation",
        **dict.fromkeys(("RunBusy", "RunStopped"), "vines.errors"),
        **dict.fromkeys(("ResumePoint", "RunDetail", "RunInfo", "Step", "Turn"), "vines.values"),
    },
)
