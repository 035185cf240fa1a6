"""Finding unfinished runs after a crash: where each stands in the ledger, and what Linear says of it."""

from typing import TYPE_CHECKING

from hawkins_core.lazy import exports

if TYPE_CHECKING:
    from vines.recovery.report import RecoveryItem, RecoveryReport
    from vines.recovery.scan import recover, resume

__all__ = ["RecoveryItem", "RecoveryReport", "recover", "resume"]
__getattr__ = exports(
    __name__,
    {
        "RecoveryItem": "vines.recovery.report",
        "RecoveryReport": "vines.recovery.report",
        "recover": "vines.recovery.scan",
        "resume": "vines.recovery.scan",
    },
)
