"""Looking after memory as a whole: moving it in and out, binding agents, counting and pruning."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import sqlalchemy as sa

from hawkins_core.errors import InvalidInput, ServiceError, TooLarge
from hawkins_core.redaction import redact
from hawkins_core.version import VERSION
from vecna import intake
from vecna import validation as valid
from vecna.access import Viewer, narrower
from vecna.fragment import Fragment, Scope
from vecna.hive.stores import Store
from vecna.hive.view import View
from vecna.results import Binding, Imported, Page
from vecna.store import bindings, erasing, inventory, lineage, rows, sections, writing

_DOCUMENT_AUTHOR = "docs"


class Upkeep(View):
    def health(self) -> dict[str, Any]:
        """Whether every database answers. It does not raise."""
        is_up = all(database.ping() for database in self._databases)
        return {"ok": is_up, "db": "up" if is_up else "down", "version": VERSION}

    def stats(self) -> dict[str, Any]:
        """Counts of what the caller may see. Pending work spans all agents, so only the operator gets it."""
        counts = inventory.counts(self._databases, self.viewer(), self.clock())
        states = [store.index.status() for store in self.stores]
        counts |= {"embedder": states[0].embedder, "mode": states[0].mode, "notice": states[0].notice}
        if self.caller.agent is None:
            counts["embedded"] = sum(state.embedded for state in states)
            counts["pendingEmbeddings"] = sum(state.pending for state in states)
        return counts

    def catch_up(self, progress: Callable[[int, int], None] | None = None) -> int:
        """Index and embed what is pending. Returns how many embeddings a failing embedder left."""
        for store in self.stores:
            try:
                store.index.embed_pending(progress)
            except ServiceError as error:
                logging.getLogger("hawkins").warning("%s Keyword search works meanwhile.", error)
            store.index.refresh()
        return sum(store.index.status().pending for store in self.stores)

    def prune(self) -> int:
        """Erase the fragments whose time to live has ended, and count them."""
        self._require_operator("prune memory")
        erased = sum(erasing.erase_expired(database, self.clock()) for database in self._databases)
        for store in self.stores:
            store.scrub()
        return erased

    def binding(self, agent: str | None = None) -> Binding:
        """The namespace in force for `agent`, which defaults to the caller."""
        agent = self._named(agent) or self.caller.agent
        if agent != self.caller.agent:
            self.caller.require_operator("inspect another agent's binding")
        return self.database.read(lambda connection: bindings.resolve(connection, agent))

    def bindings(self) -> list[Binding]:
        self.caller.require_operator("list bindings")
        return self.database.read(bindings.every)

    def bind(
        self, *, agent: str | None = None, project: str | None = None, user: str | None = None
    ) -> Binding:
        """Set the namespace of `agent`, or with none the default. No fragment moves."""
        self._require_operator("change a binding")
        agent = self._named(agent)
        project = valid.optional(project, "project", valid.NAME_LENGTH)
        user = valid.optional(user, "user", valid.NAME_LENGTH)
        if not project and not user:
            raise InvalidInput("name a project or a user to bind to")
        return self.database.write(lambda connection: bindings.bind(connection, agent, project, user))

    def unbind(self, agent: str | None = None) -> Binding:
        self._require_operator("change a binding")
        agent = self._named(agent)
        return self.database.write(lambda connection: bindings.unbind(connection, agent))

    def export(self) -> Iterator[Fragment]:
        """Every version of all that the caller may see, in the order of writing."""
        page = self.export_page()
        yield from page.fragments
        while page.cursor:
            page = self.export_page(page.cursor)
            yield from page.fragments

    def export_page(self, cursor: str | None = None) -> Page:
        cursor = None if cursor is None else valid.fragment_id(cursor, "cursor")
        return inventory.page(self._databases, self.viewer(), cursor, self.clock())

    def import_batch(self, records: Sequence[Mapping[str, Any]]) -> Imported:
        """Store lines of an export, less those whose ids are taken. `import_file` does a whole file."""
        self._require_operator("import")
        author, now = cache(self._viewer_for), self.clock()
        drafts = []
        for record in _batch(records):
            fragment = intake.from_record(record, now)
            fragment = intake.placed(fragment, author(fragment.source_agent), record)
            drafts.append(intake.screen(fragment, self._secrets))
        return self._load(drafts, _import)

    def indexed_sections(self, root: str, *, source_agent: str | None = None) -> dict[str, str]:
        """For `index_path`: the file of each section at or below `root`, by the section's key."""
        author = self._document_author(source_agent)
        root = redact(valid.text(root, "path", valid.SOURCE_LENGTH), self._secrets).text
        found: dict[str, str] = {}
        for database in self._databases:
            found |= database.read(lambda connection: sections.under(connection, author, root))
        return found

    def update_sections(
        self,
        *,
        add: Sequence[Mapping[str, Any]] = (),
        remove: Sequence[str] = (),
        source_agent: str | None = None,
    ) -> Imported:
        """For `index_path`: store new sections, and erase others by their keys."""
        self.caller.require_writer()
        author, now = self._document_author(source_agent), self.clock()
        drafts, unscoped = [], set()
        for record in _batch(add):
            key, fragment = intake.from_section(record, author, now)
            fragment = replace(fragment, fragment_id=sections.section_id(author, key))
            drafts.append(intake.screen(fragment, self._secrets))
            if record.get("scope") is None:
                unscoped.add(fragment.fragment_id)
        drafts = self._no_wider(drafts, unscoped, author) if unscoped else drafts
        ids = [sections.section_id(author, intake.section_key(key)) for key in _batch(remove)]
        added = self._load(drafts, sections.add)
        for store in self.stores if ids else ():
            store.database.write(lambda connection: sections.remove(connection, ids), repeatable=True)
            store.scrub()
        return added

    def _no_wider(self, drafts: list[intake.Draft], unscoped: set[str], author: Viewer) -> list[intake.Draft]:
        """Leaving the scope out of a second run must not publish a file that was indexed for a few."""
        scopes: dict[str, Scope] = {str(draft.fragment.source): "fleet" for draft in drafts}
        for database in self._databases:
            for file, scope in database.read(lambda c: sections.limits(c, author, list(scopes))):
                scopes[file] = narrower(scopes[file], scope)

        def limited(fragment: Fragment) -> Fragment:
            if fragment.fragment_id not in unscoped:
                return fragment
            return replace(fragment, scope=narrower(fragment.scope, scopes[str(fragment.source)]))

        return [replace(draft, fragment=limited(draft.fragment)) for draft in drafts]

    def _load(self, drafts: list[intake.Draft], write: Callable[..., list[Fragment]]) -> Imported:
        added: list[Fragment] = []
        for store in self.stores:
            if own := self._bound_for(store, [draft.fragment for draft in drafts]):
                added += store.database.write(partial(write, fragments=own), repeatable=True)
        redacted = {draft.fragment.fragment_id for draft in drafts if draft.redacted}
        return Imported(
            added=len(added),
            skipped=len(drafts) - len(added),
            held=sum(fragment.held_reason is not None for fragment in added),
            redacted=sum(fragment.fragment_id in redacted for fragment in added),
        )

    def _bound_for(self, store: Store, fragments: list[Fragment]) -> list[Fragment]:
        """Not those in the other database, where an agent may have written before it became sensitive."""
        fragments = [fragment for fragment in fragments if self.store_for(fragment.source_agent) is store]
        ids = [fragment.fragment_id for fragment in fragments]
        others = [other.database for other in self.stores if other is not store]
        taken = {
            id_ for other in others for id_ in other.read(lambda connection: rows.existing(connection, ids))
        }
        return [fragment for fragment in fragments if fragment.fragment_id not in taken]

    def _document_author(self, source_agent: str | None) -> Viewer:
        return self._viewer_for(self.caller.agent or self._named(source_agent) or _DOCUMENT_AUTHOR)

    def _require_operator(self, action: str) -> None:
        self.caller.require_writer()
        self.caller.require_operator(action)

    @staticmethod
    def _named(agent: object) -> str | None:
        return None if agent is None else valid.agent(agent)


def _batch(items: Sequence[Any]) -> Sequence[Any]:
    if not isinstance(items, list | tuple):
        raise InvalidInput("a batch must be a list", code="bad_body")
    if len(items) > valid.MAX_BATCH:
        raise TooLarge(f"a batch holds at most {valid.MAX_BATCH:,} items. Send several.")
    return items


def _import(connection: sa.Connection, fragments: list[Fragment]) -> list[Fragment]:
    added = writing.insert_many(connection, fragments)
    for fragment in added:
        lineage.adopt(connection, fragment)
    return added
