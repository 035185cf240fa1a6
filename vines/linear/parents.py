"""What the database knows of each run's parent ticket."""

from collections.abc import Mapping
from dataclasses import asdict

import sqlalchemy as sa

from hawkins_core.db import upsert
from hawkins_core.db.tables.linear import outbox, parents, tickets
from hawkins_core.db.tables.runs import ledger
from vines.linear.verdicts import Identity, Wanted
from vines.values import UNFINISHED

_UNFINISHED = sa.select(ledger.c.orchestration_id).where(ledger.c.state.in_(UNFINISHED))


def wanted_parents(connection: sa.Connection, references: Mapping[str, str]) -> dict[str, Wanted]:
    """What to look for, given each unfinished run's reference to its parent."""
    creating = sa.select(tickets.c.issue_id).join(
        outbox,
        (outbox.c.orchestration_id == tickets.c.orchestration_id) & (outbox.c.step_id == tickets.c.step_id),
    )
    # A parent that the run was given has no text to create it from. This is read before the identities,
    # so that a parent created in between is in one or the other.
    queued = set(connection.scalars(creating.where(outbox.c.kind == "parent", outbox.c.payload != "{}")))
    known = {
        row.orchestration_id: Identity(row.issue_id, row.team_id, row.organization_id, row.url)
        for row in connection.execute(parents.select().where(parents.c.orchestration_id.in_(_UNFINISHED)))
        if references.get(row.orchestration_id) in (row.reference, row.issue_id)
    }
    return {
        run_id: Wanted(reference, known.get(run_id), reference in queued)
        for run_id, reference in references.items()
    }


def remember(connection: sa.Connection, run_id: str, reference: str, identity: Identity) -> None:
    """Store it, unless the run has been deleted or given another parent."""
    current = sa.select(ledger.c.linear_parent_id).where(ledger.c.orchestration_id == run_id)
    if connection.scalar(current.with_for_update()) == reference:
        upsert(connection, parents, {"orchestration_id": run_id, "reference": reference, **asdict(identity)})


def step_positions(connection: sa.Connection) -> dict[str, int]:
    """For each issue of an unfinished run's step, that step's place in its plan."""
    query = sa.select(tickets.c.issue_id, tickets.c.position)
    rows = connection.execute(
        query.where(tickets.c.orchestration_id.in_(_UNFINISHED), tickets.c.position > 0)
    )
    return {row.issue_id: row.position for row in rows}
