"""Memory as one caller has it: the caller's identity, namespace and databases."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

import sqlalchemy as sa

from hawkins_core.clock import Clock
from hawkins_core.db import Database
from hawkins_core.errors import NotFound
from hawkins_core.settings import Settings
from vecna import intake
from vecna import validation as valid
from vecna.access import Caller, Viewer
from vecna.fragment import TURN, Fragment, changed
from vecna.hive.stores import Store
from vecna.store import bindings, rows

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class View:
    stores: Sequence[Store]
    clock: Clock
    secrets: Sequence[str] = field(repr=False)
    caller: Caller = field(default_factory=Caller)

    @property
    def database(self) -> Database:
        """The main one."""
        return self.stores[0].database

    @property
    def databases(self) -> list[Database]:
        return [store.database for store in self.stores]

    @property
    def settings(self) -> Settings:
        return self.database.settings

    def require_writing_operator(self, action: str) -> None:
        self.caller.require_writer()
        self.caller.require_operator(action)

    def viewer(self) -> Viewer:
        return Viewer() if self.caller.agent is None else self.viewer_for(self.caller.agent)

    def viewer_for(self, agent: str) -> Viewer:
        bound = self.database.read(lambda connection: bindings.resolve(connection, agent))
        project, user = self.caller.project or bound.project, self.caller.user or bound.user
        return Viewer(agent, project, user, agent in self.settings.vecna_sensitive_agents)

    def store_for(self, agent: str) -> Store:
        """Where `agent`'s fragments are written."""
        return self.stores[-1 if agent in self.settings.vecna_sensitive_agents else 0]

    def draft(
        self,
        *,
        fragment_id: str | None = None,
        created_at: datetime | None = None,
        origin: Mapping[str, Any] | None = None,
        hold: str | None = None,
        turn: bool = False,
        **given: Any,
    ) -> intake.Draft:
        """What `connect(**given)` would store, for code that writes in a transaction of its own."""
        self.caller.require_writer()
        given["source_agent"] = self.caller.agent or given.get("source_agent")
        fragment = intake.new_fragment(given, created_at or self.clock())
        author = self.viewer_for(fragment.source_agent)
        fragment = changed(
            fragment,
            fragment_id=fragment_id or fragment.fragment_id,
            kind=TURN if turn else fragment.kind,
            origin=origin,
            held_reason=hold,
        )
        return intake.screen(intake.placed(fragment, author, {"scope": given.get("scope")}), self.secrets)

    def read(self, fragment_id: object, work: Callable[[sa.Connection, Fragment], T], viewer: Viewer) -> T:
        now = self.clock()
        return self._with(fragment_id, work, lambda fragment: viewer.sees(fragment, now), lock=False)[1]

    def change(
        self, fragment_id: object, work: Callable[[sa.Connection, Fragment], T], *, even_expired: bool = False
    ) -> tuple[Store, T]:
        """Run `work` in a transaction that holds the fragment's lock."""
        self.caller.require_writer()
        viewer, now = self.viewer(), self.clock()
        admits = viewer.reaches if even_expired else lambda fragment: viewer.sees(fragment, now)
        return self._with(fragment_id, work, admits, lock=True, repeatable=not even_expired)

    def _with(
        self,
        fragment_id: object,
        work: Callable[[sa.Connection, Fragment], T],
        admits: Callable[[Fragment], bool],
        *,
        lock: bool,
        repeatable: bool = False,
    ) -> tuple[Store, T]:
        """The only way to a fragment by id, so that what is hidden answers as what does not exist."""
        wanted = valid.possible_id(fragment_id) or ""

        def attempt(connection: sa.Connection) -> list[T]:
            fragment = rows.by_id(connection, wanted, lock=lock)
            return [work(connection, fragment)] if fragment and admits(fragment) else []

        for store in self.stores:
            database = store.database
            if results := database.write(attempt, repeatable=repeatable) if lock else database.read(attempt):
                return store, results[0]
        raise NotFound("no such fragment. Check the id, or search for its text.")
