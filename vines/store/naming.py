"""Finding a run by what a person types: its id, the start of its id, or its key."""

import sqlalchemy as sa

from hawkins_core.db.tables.runs import ledger
from hawkins_core.errors import InvalidInput, NotFound
from vines import fields
from vines.store.journal import Journal

_LOWEST = "00000000-0000-0000-0000-000000000000"
_HIGHEST = _LOWEST.replace("0", "f")
_SHORTEST_START = 8


def find_id(journal: Journal, name: str) -> str:
    """What could be the start of an id is never taken for a key, so that no key can stand in for a run."""
    start = name.strip().lower()
    lowest, highest = (start + bound[len(start) :] for bound in (_LOWEST, _HIGHEST))
    like_an_id = len(start) >= _SHORTEST_START and fields.is_uuid(lowest)
    ids = ledger.c.orchestration_id
    matching = sa.select(ids).where(
        ids.between(start, highest) if like_an_id else ids == start, journal.visible
    )

    def find(connection: sa.Connection) -> list[str]:
        # The predecessor's runs may have ids of any form.
        if (found := list(connection.scalars(matching.order_by(ids).limit(2)))) or like_an_id:
            return [start] if start in found else found
        return [row["orchestration_id"]] if (row := journal.keyed(connection, name)) else []

    found = journal.database.read(find) if fields.is_storable(name) else []
    if not found:
        sought = "the id" if like_an_id else "the id or the key"
        raise NotFound(f"no run has {sought} {name!r:.60}. `hawkins runs` lists them.")
    if len(found) > 1:
        raise InvalidInput(
            f"the ids of several runs start with {start!r}. Give more of the id.", code="bad_id"
        )
    return found[0]
