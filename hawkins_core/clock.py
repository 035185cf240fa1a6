"""Times are aware UTC datetimes everywhere. Leases use the database's clock: see `db.now`."""

from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], datetime]


def utc_now() -> datetime:
    return datetime.now(UTC)


def format_time(moment: datetime) -> str:
    """The predecessor's spelling: `2026-12-25T16:25:44.000Z`."""
    return moment.astimezone(UTC).isoformat("T", "milliseconds")[:-6] + "Z"


def format_age(moment: datetime, now: datetime) -> str:
    """`just now`, `5 min ago`, `3 h ago`, `12 d ago` or `7 mo ago`."""
    seconds = (now - moment).total_seconds()
    for unit, length in (("mo", 30 * 86_400), ("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= length:
            return f"{int(seconds // length)} {unit} ago"
    return "just now"
