"""Search over one database. Making a `Search` is free: each index and model is loaded when first needed."""

import logging
import threading
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING

from hawkins_core.clock import Clock, utc_now
from hawkins_core.db import Database
from hawkins_core.errors import HawkinsError, ServiceError
from hawkins_core.redaction import redact
from vecna.access import Viewer
from vecna.fragment import TURN, Fragment
from vecna.search import context, embedders, ranking
from vecna.search.embedders.base import Embedder, Progress
from vecna.search.embedders.guard import Guard, Guards
from vecna.search.embedders.transformers import Reranker
from vecna.search.keywords.index import KeywordIndex
from vecna.search.keywords.snapshot import View
from vecna.search.pace import Pace
from vecna.search.relevance import relevance
from vecna.search.results import NO_FILTERS, Context, Filters, Hit, Results, Selection, Status
from vecna.search.similar import Resemblance
from vecna.search.text.terms import telling_terms
from vecna.search.vectors import stored

if TYPE_CHECKING:
    from vecna.search.vectors.meaning import Meaning
    from vecna.search.vectors.table import Probe

log = logging.getLogger("hawkins")

_NO_EMBEDDER = "Searching by keyword only: VECNA_EMBEDDER is none."
_RELEVANCE_CANDIDATES = 90
_BACKGROUND_CHANGES = 1_000
_IDLE_SECONDS = 0.5
_CLOSE_SECONDS = 10


class Search:
    """Safe to share between threads."""

    def __init__(self, database: Database, embedder: Embedder | None = None, clock: Clock = utc_now) -> None:
        self._database = database
        self._settings = database.settings
        self._secrets = self._settings.secrets()
        self._clock = clock
        self._embedder = embedder or embedders.configured(self._settings)
        self._guards = Guards(Guard(), Guard())
        self._reranker = Reranker(self._settings.vecna_reranker) if self._settings.vecna_reranker else None
        self._rerank_guard = Guard()
        self._keywords = KeywordIndex(database)
        self._resemblance = Resemblance(database, self._keywords)
        self._pace = Pace()
        self._meaning: Meaning | None = None
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None
        self._serving = False

    def search(self, query: str, viewer: Viewer, limit: int = 10, filters: Filters = NO_FILTERS) -> Results:
        return self._search(query, viewer, limit, Selection(viewer.keys, filters))[0]

    def relevant(
        self,
        query: str,
        viewer: Viewer,
        limit: int | None = None,
        min_score: float | None = None,
        filters: Filters = NO_FILTERS,
    ) -> list[Hit]:
        """The best hits that bear on `query`, without repeats. Turns are left out unless asked for."""
        limit = limit or self._settings.vecna_recall_limit
        least = self._settings.vecna_recall_min_score if min_score is None else min_score
        selection = Selection(viewer.keys, filters, turns=filters.kind == TURN)
        results, found = self._search(query, viewer, max(_RELEVANCE_CANDIDATES, 2 * limit), selection)
        closeness = self._meaning.closeness(found.cosines) if self._meaning else {}
        wanted = telling_terms(query)
        hits = (
            replace(hit, relevance=bearing)
            for hit in context.distinct(results.hits)
            if (bearing := relevance(wanted, hit.fragment, closeness.get(hit.fragment.number))) >= least
        )
        return list(islice(hits, limit))

    def context(
        self,
        query: str,
        viewer: Viewer,
        budget: int | None = None,
        limit: int | None = None,
        min_score: float | None = None,
        filters: Filters = NO_FILTERS,
    ) -> Context:
        hits = self.relevant(query, viewer, limit, min_score, filters)
        budget = context.DEFAULT_BUDGET if budget is None else budget
        return context.pack(hits, budget, self._clock(), query=query)

    def similar(self, fragment: Fragment, viewer: Viewer, limit: int, *, is_new: bool) -> list[Hit]:
        """The write has happened by now, so a failure here must not look like the write's."""
        self._pace.note_write()
        try:
            hits = self._resemblance.find(fragment, viewer, limit, self._clock(), is_new=is_new)
        except HawkinsError as error:
            log.warning("Could not look for similar fragments: %s", error)
            return []
        if self._resemblance.index_is_behind:
            self._work_in_background()
        return hits

    def refresh(self) -> None:
        self._keywords.ask(lambda snapshot: None)

    def purge(self) -> None:
        """Call after an erasure has committed."""
        self._resemblance.clear()
        self._keywords.purge()

    def embed_pending(self, progress: Progress | None = None) -> int:
        """Embed every live fragment that lacks a vector, and return how many. Raises `ServiceError`."""
        if not self.status().pending or not (meaning := self._vectors()):
            return 0
        for guard in self._guards:
            guard.forgive()
        return meaning.catch_up(progress)

    def status(self) -> Status:
        if self._embedder is None:
            return Status("none", "keyword", _NO_EMBEDDER, 0, 0)
        model = stored.model_key(self._embedder)
        embedded, pending = self._database.read(lambda connection: stored.counts(connection, model))
        failure = self._guards.queries.failure or (self._guards.fragments.failure if not embedded else None)
        notice = failure and _keywords_only(failure)
        return Status(self._embedder.name, "keyword" if notice else "hybrid", notice, embedded, pending)

    def backlog(self) -> int:
        """`status().pending`, without counting every fragment where this process follows them anyway."""
        known = self._meaning.backlog() if self._meaning else None
        return self.status().pending if known is None else known

    def start(self) -> None:
        """Keep the index and the embeddings current until `close`."""
        self._serving = True
        self._work_in_background()

    def close(self) -> None:
        self._closing.set()
        if self._thread:
            self._thread.join(_CLOSE_SECONDS)
        self._keywords.close()

    def _search(
        self, query: str, viewer: Viewer, limit: int, selection: Selection
    ) -> tuple[Results, ranking.Candidates]:
        now = self._clock()
        count = max(limit, ranking.RERANKED) if self._reranker else limit
        probe, notice = self._probe(query, selection, now)
        found = self._keywords.ask(
            lambda snapshot: ranking.candidates(query, View(snapshot, selection, now), probe, count, now)
        )
        hits = ranking.finalists(self._database, found, viewer, count, now)
        if reranker := self._reranker:
            try:
                hits = self._rerank_guard.call(lambda: ranking.reranked(query, hits, reranker.judge))
            except ServiceError as error:
                notice = f"{notice or ''} Not reranked: {error}".strip()
        return Results(tuple(hits[:limit]), "hybrid" if probe else "keyword", notice), found

    def _probe(self, query: str, selection: Selection, now: datetime) -> tuple["Probe | None", str | None]:
        if not (meaning := self._vectors()):
            return None, _NO_EMBEDDER
        query = redact(query, self._secrets).text  # the embedder may be someone else's server
        wordings = self._keywords.ask(
            lambda snapshot: ranking.wordings(query, View(snapshot, selection, now))
        )
        try:
            probe = meaning.probe(wordings, selection, now, is_serving=self._serving)
        except ServiceError as error:
            return None, _keywords_only(str(error))
        behind = "Some fragments are not embedded yet, and are found by keyword only."
        return probe, behind if probe.is_partial else None

    def _vectors(self) -> "Meaning | None":
        if self._embedder and not self._meaning:
            from vecna.search.vectors.meaning import Meaning

            with self._lock:
                self._meaning = self._meaning or Meaning(self._database, self._embedder, self._guards)
        return self._meaning

    def _work_in_background(self) -> None:
        with self._lock:
            if not self._closing.is_set() and not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._work, name="vecna-search", daemon=self._serving)
                self._thread.start()

    def _work(self) -> None:
        """A server's runs until it closes. Any other indexes what is waiting, and ends."""
        reported = None
        while True:
            busy = False
            try:
                busy = self._keywords.advance(_BACKGROUND_CHANGES)
                if self._serving and not busy and self._pace.may_embed() and (meaning := self._vectors()):
                    busy = meaning.work(_IDLE_SECONDS)
                reported = None
            except HawkinsError as error:
                if str(error) != reported:
                    log.warning("Search is catching up later: %s", reported := str(error))
            goes_on = self._serving or (busy and threading.main_thread().is_alive())
            if not goes_on or self._closing.wait(0 if busy else _IDLE_SECONDS):
                return


def _keywords_only(reason: str) -> str:
    return f"Searching by keyword only: {reason}"
