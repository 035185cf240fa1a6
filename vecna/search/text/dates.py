"""The days that a query names, in English or as ISO dates. All are taken as UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

Period = tuple[float, float]
"""From and until, in seconds since 1970."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_SPELLINGS = [
    re.compile(rf"\b{spelling}(?!\d)")
    for spelling in (
        rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)",
        rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"{_MONTH},? (?:of )?{_YEAR}",
        rf"(?:in|during|of|last) {_MONTH}",
        rf"(?:in|during) {_YEAR}",
    )
]
_DAYS_BACK = {"today": (0, 0), "yesterday": (1, 1), "this week": (6, 0), "last week": (13, 1)}
_RELATIVE = re.compile(rf"\b(?:{'|'.join(_DAYS_BACK)})\b")
_HINT = re.compile(rf"\d|day|week|{'|'.join(_MONTHS)}")
_DAY_LENGTH = timedelta(days=1)
_YEARS_BACK = 5
_MOST = 20


def named_periods(query: str, now: datetime) -> list[Period]:
    """A date with no year stands for that date in each recent year."""
    text = " ".join(query.lower().split())
    if not _HINT.search(text):
        return []
    today = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    spans = [
        (today - first * _DAY_LENGTH, today - (last - 1) * _DAY_LENGTH)
        for first, last in map(_DAYS_BACK.__getitem__, _RELATIVE.findall(text))
    ]
    for spelling in _SPELLINGS:
        for match in spelling.finditer(text):
            parts = match.groupdict()
            recent = range(now.year - _YEARS_BACK, now.year + 1)
            for year in [int(parts["year"])] if parts.get("year") else recent:
                with suppress(ValueError):  # the 31st of June
                    spans.append(_span(year, parts.get("month"), parts.get("day")))
        text = spelling.sub("|", text)
    return [(start.timestamp(), end.timestamp()) for start, end in spans[:_MOST]]


def _span(year: int, month: str | None, day: str | None) -> tuple[datetime, datetime]:
    if month is None:
        return datetime(year, 1, 1, tzinfo=UTC), datetime(year + 1, 1, 1, tzinfo=UTC)
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    start = datetime(year, number, int(day or 1), tzinfo=UTC)
    return start, start + _DAY_LENGTH if day else (start + 31 * _DAY_LENGTH).replace(day=1)
