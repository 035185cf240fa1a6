"""Memory as one caller has it: the caller's identity, namespace and databases."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, TypeVar

import sqlalchemy as sa

from hawkins_core.clock import Clock, utc_now
from hawkins_core.db import Database
from hawkins_core.errors import NotFound
from hawkins_core.settings import Settings
from vecna import intake
from vecna import validation as valid
from vecna.access import Caller, Viewer
from vecna.fragment import TURN, Fragment
from vecna.hive.stores import Store, open_stores
from vecna.store import bindings, rows

if TYPE_CHECKING:
    from vecna.search.embedders import Embedder

T = TypeVar("T")


class View:
    def __init__(self, database: Database, *, clock: Clock = utc_now, embedder: "Embedder | None" = None):
        """Memory on an open database, as the operator. Closing it leaves `database` open."""
        self.database = database
        self.settings = database.settings
        self.clock = clock
        self.caller = Caller()
        self.stores = open_stores(database, embedder, clock)
        self._secrets = self.settings.secrets()
        self._closers = [store.close_index for store in self.stores]
        self._closers += [store.database.close for store in self.stores[1:]]

    @classmethod
    def open(cls, url: str | None = None, *, settings: Settings | None = None) -> Self:
        """The configured database, or the one at `mariadb://…` or `sqlite:///PATH`."""
        database = Database.open(url, settings=settings)
        try:
            opened = cls(database)
        except BaseException:
            database.close()
            raise
        opened._closers.append(database.close)
        return opened

    def close(self) -> None:
        while self._closers:
            self._closers.pop(0)()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def as_agent(
        self, agent: str, *, read_only: bool = False, project: str | None = None, user: str | None = None
    ) -> Self:
        """This memory as `agent` has it. It shares the connections, and needs no closing."""
        project = valid.optional(project, "project", valid.NAME_LENGTH)
        user = valid.optional(user, "user", valid.NAME_LENGTH)
        return self.view(Caller(valid.agent(agent), read_only or self.caller.read_only, project, user))

    def view(self, caller: Caller) -> Self:
        viewed = copy.copy(self)
        viewed.caller, viewed._closers = caller, []
        return viewed

    def viewer(self) -> Viewer:
        return Viewer() if self.caller.agent is None else self._viewer_for(self.caller.agent)

    def _viewer_for(self, agent: str) -> Viewer:
        bound = self.database.read(lambda connection: bindings.resolve(connection, agent))
        project, user = self.caller.project or bound.project, self.caller.user or bound.user
        return Viewer(agent, project, user, agent in self.settings.vecna_sensitive_agents)

    def store_for(self, agent: str) -> Store:
        """Where `agent`'s fragments are written."""
        return self.stores[-1 if agent in self.settings.vecna_sensitive_agents else 0]

    @property
    def _databases(self) -> list[Database]:
        return [store.database for store in self.stores]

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
        author = self._viewer_for(fragment.source_agent)
        fragment = replace(
            fragment,
            fragment_id=fragment_id or fragment.fragment_id,
            kind=TURN if turn else fragment.kind,
            origin=origin,
            held_reason=hold,
        )
        return intake.screen(intake.placed(fragment, author, {"scope": given.get("scope")}), self._secrets)

    def _read(self, fragment_id: object, work: Callable[[sa.Connection, Fragment], T], viewer: Viewer) -> T:
        now = self.clock()
        return self._with(fragment_id, work, lambda fragment: viewer.sees(fragment, now), lock=False)[1]

    def _change(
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
