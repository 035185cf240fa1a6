"""Which project and user each agent works in. They are read at each call, so that a change holds at once."""

from collections.abc import Mapping

import sqlalchemy as sa

from hawkins_core.db import upsert
from hawkins_core.db.prepared import Prepared
from hawkins_core.db.tables.memory import bindings
from vecna.fragment import DEFAULT_NAMESPACE
from vecna.results import Binding

_EVERYONE = ""
_OF_AGENT = Prepared(
    bindings.select().where((bindings.c.agent == _EVERYONE) | (bindings.c.agent == sa.bindparam("agent")))
)

_Stored = Mapping[str, tuple[str | None, str | None]]


def resolve(connection: sa.Connection, agent: str | None) -> Binding:
    found = _OF_AGENT.rows(connection, {"agent": agent or _EVERYONE})
    return _in_force({name: (project, user) for name, project, user in found}, agent)


def every(connection: sa.Connection) -> list[Binding]:
    """The default, then each agent that has its own."""
    stored = {name: (project, user) for name, project, user in connection.execute(bindings.select())}
    return [_in_force(stored, agent or None) for agent in sorted({_EVERYONE, *stored})]


def _in_force(stored: _Stored, agent: str | None) -> Binding:
    own, default = stored.get(agent or _EVERYONE, (None, None)), stored.get(_EVERYONE, (None, None))
    return Binding(
        agent, own[0] or default[0] or DEFAULT_NAMESPACE, own[1] or default[1] or DEFAULT_NAMESPACE
    )


def bind(connection: sa.Connection, agent: str | None, project: str | None, user: str | None) -> Binding:
    """What is not given stays as it was."""
    given = {name: value for name, value in (("project", project), ("user_name", user)) if value}
    upsert(connection, bindings, {"agent": agent or _EVERYONE} | given)
    return resolve(connection, agent)


def unbind(connection: sa.Connection, agent: str | None) -> Binding:
    connection.execute(bindings.delete().where(bindings.c.agent == (agent or _EVERYONE)))
    return resolve(connection, agent)
