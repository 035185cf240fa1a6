"""Following the database's record of changed fragments, without skipping one that commits late.

On MariaDB, sequence 2 can be visible before sequence 1. A position therefore remembers the gaps behind
it, and looks into them again until no transaction could still be open.
"""

import json
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import NamedTuple, Self

import sqlalchemy as sa

from hawkins_core.db import now
from hawkins_core.db.prepared import Prepared
from hawkins_core.db.tables.memory import changes

_GAP_SECONDS = 3_600
_MOST_GAPS = 32
_FROM = Prepared(
    sa.select(changes.c.sequence, changes.c.number, sa.cast(changes.c.changed_at, sa.String))
    .where(changes.c.sequence >= sa.bindparam("sequence"))
    .order_by(changes.c.sequence)
    .limit(sa.bindparam("limit"))
)


class Gap(NamedTuple):
    low: int
    high: int
    seen: int
    """Rows in it that were read already."""
    opened: float


@dataclass(frozen=True, slots=True)
class Position:
    sequence: int = 0
    witness: str = ""
    """What that row held. If it holds something else now, the database was replaced or restored."""
    gaps: tuple[Gap, ...] = ()

    def encode(self) -> bytes:
        return json.dumps(astuple(self)).encode()

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        sequence, witness, gaps = json.loads(stored)
        return cls(sequence, witness, tuple(Gap(*gap) for gap in gaps))


class News(NamedTuple):
    numbers: list[int]
    """The fragments to read again."""
    position: Position
    more: bool


def read(connection: sa.Connection, position: Position, limit: int) -> News | None:
    """What changed since `position`, or None if that is no position in this database."""
    rows = _FROM.rows(connection, {"sequence": position.sequence, "limit": limit + 1})
    more = len(rows) > limit
    if position.sequence:
        if not rows or _witness(*rows[0]) != position.witness:
            return None
        rows = rows[1:]
    numbers, gaps = _look_into(connection, position.gaps)
    last = position.sequence
    for sequence, number, changed_at in rows:
        if sequence > last + 1:
            gaps.append(Gap(last + 1, sequence - 1, 0, datetime.fromisoformat(changed_at + "Z").timestamp()))
        numbers.append(number)
        last = sequence
    witness = _witness(*rows[-1]) if rows else position.witness
    return News(list(dict.fromkeys(numbers)), Position(last, witness, _few(gaps)), more)


def _witness(*row: object) -> str:
    return " ".join(map(str, row))


def _look_into(connection: sa.Connection, gaps: tuple[Gap, ...]) -> tuple[list[int], list[Gap]]:
    if not gaps:
        return [], []
    inside = sa.or_(*(changes.c.sequence.between(gap.low, gap.high) for gap in gaps))
    count, moment = connection.execute(sa.select(sa.func.count(), now()).where(inside)).one()
    numbers: list[int] = []
    if count != sum(gap.seen for gap in gaps):
        rows = connection.execute(sa.select(changes.c.sequence, changes.c.number).where(inside)).all()
        counted = []
        for gap in gaps:
            found = [number for sequence, number in rows if gap.low <= sequence <= gap.high]
            numbers += found if len(found) != gap.seen else []
            counted.append(gap._replace(seen=len(found)))
        gaps = tuple(counted)
    horizon = moment.timestamp() - _GAP_SECONDS
    return numbers, [gap for gap in gaps if gap.seen <= gap.high - gap.low and gap.opened > horizon]


def _few(gaps: list[Gap]) -> tuple[Gap, ...]:
    """Join the closest gaps. A Galera cluster leaves one after every row."""
    if len(gaps) <= _MOST_GAPS:
        return tuple(gaps)
    by_distance = sorted(range(1, len(gaps)), key=lambda at: gaps[at].low - gaps[at - 1].high)
    kept_apart = set(by_distance[-_MOST_GAPS // 2 :])
    # Gaps of different ages stay apart too, or one that keeps being joined to would never expire.
    oldest = max(gap.opened for gap in gaps) - _GAP_SECONDS
    periods = [max(gap.opened, oldest) // (_GAP_SECONDS / 6) for gap in gaps]
    kept_apart |= {at for at in range(1, len(gaps)) if periods[at] != periods[at - 1]}
    joined = gaps[:1]
    for at, gap in enumerate(gaps[1:], 1):
        if at in kept_apart:
            joined.append(gap)
        else:
            low, high, seen, opened = joined[-1]
            between = gap.low - high - 1
            joined[-1] = Gap(low, gap.high, seen + between + gap.seen, max(opened, gap.opened))
    return tuple(joined)
