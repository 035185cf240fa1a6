"""What the end of an attempt changes in memory, and getting that into the right database.

In the ledger's own database, it is part of the step's transaction. For the sensitive agents' database, that
transaction leaves a handoff, which is applied after the commit. Applying one twice changes nothing.
"""

import json
import logging
from dataclasses import asdict, dataclass
from functools import partial
from typing import Self

import sqlalchemy as sa

from hawkins_core.db import Database
from hawkins_core.db.tables.learning import handoffs
from hawkins_core.errors import DatabaseError
from vecna import track_record
from vecna.access import Viewer
from vecna.fragment import Fragment
from vecna.store import erasing, rows, writing

_HANDOFFS_AT_ONCE = 100


@dataclass(frozen=True, slots=True)
class Harvest:
    viewer: Viewer
    occasion: str
    helped: bool
    used: tuple[str, ...]
    lessons: tuple[Fragment, ...] = ()

    def apply(self, connection: sa.Connection) -> None:
        """Ids that this database does not hold, or that the viewer may not see, are passed over."""
        for fragment_id in sorted(self.used):
            if (fragment := rows.by_id(connection, fragment_id, lock=True)) and self.viewer.reaches(fragment):
                track_record.judge(connection, fragment.number, self.occasion, helped=self.helped)
        if self.lessons:
            forgotten = erasing.forgotten_among(connection, [lesson.fragment_id for lesson in self.lessons])
            writing.insert_many(connection, [new for new in self.lessons if new.fragment_id not in forgotten])

    def hand_off(self, connection: sa.Connection) -> None:
        lessons = [lesson.to_json() for lesson in self.lessons]
        body = [asdict(self.viewer), self.occasion, self.helped, self.used, lessons]
        connection.execute(handoffs.insert().values(body=json.dumps(body)))

    @classmethod
    def from_handoff(cls, body: str) -> Self:
        viewer, occasion, helped, used, lessons = json.loads(body)
        return cls(Viewer(**viewer), occasion, helped, tuple(used), tuple(map(Fragment.from_json, lessons)))


def deliver(main: Database, sensitive: Database) -> None:
    """Apply the waiting handoffs. What fails stays, for the next step to deliver."""

    def remove(number: int, connection: sa.Connection) -> None:
        connection.execute(handoffs.delete().where(handoffs.c.number == number))

    oldest = handoffs.select().order_by(handoffs.c.number).limit(_HANDOFFS_AT_ONCE)
    try:
        for number, body in main.read(lambda connection: connection.execute(oldest).all()):
            sensitive.write(Harvest.from_handoff(body).apply, repeatable=True)
            main.write(partial(remove, number), repeatable=True)
    except DatabaseError as error:
        logging.getLogger("hawkins").warning("what a step learned waits to be stored: %s", error)
