"""Questions to one unchanging state of the keyword index.

Scoring has BM25's shape (rarity, a saturating count, length), but is put together here from constant
scores: tantivy's own takes its statistics from every document, and would so reveal hidden ones.
"""

import math
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple

import tantivy
from tantivy import Occur, Query

from hawkins_core.memory_keys import OPERATOR_KEY, fold_topic
from vecna.fragment import TURN
from vecna.search.feed import Position
from vecna.search.keywords import layout
from vecna.search.keywords.layout import SCHEMA
from vecna.search.results import Selection

_REPEAT_WEIGHT = 0.4
_LONGEST_THREAD = 5_000
_RAREST = 9
_SETTLED = 10
_REMEMBERED = 200_000

Clauses = list[tuple[Occur, Query]]


class Facts(NamedTuple):
    """What ranking needs to know of a fragment before its row is read."""

    number: int
    thread: int
    created: int
    author: int


class Snapshot:
    def __init__(self, index: tantivy.Index) -> None:
        self.searcher = index.searcher()
        markers = self.searcher.search(_term("number", layout.POSITION), 1).hits
        marker = self.searcher.doc(markers[0][1]) if markers else tantivy.Document()
        stored = marker.get_first("position")
        self.position = Position.decode(stored) if stored else Position()
        self.newest: int = marker.get_first("newest") or 0
        """The highest fragment number taken in."""
        self.size = self.searcher.num_docs - len(markers)
        self.has_expiries = bool(self.count(Query.exists_query("expires")))
        self._memory: dict[tuple[Any, ...], Any] = {}
        self._remembered = 0

    def ever_with(self, key: str) -> int:
        """The passages with this audience key, and deleted ones not yet merged away. No list is walked."""
        return self.searcher.doc_freq("labels", layout.label("key", key))

    def indexed_among(self, numbers: list[int]) -> set[int]:
        query = Query.term_set_query(SCHEMA, "number", numbers)
        return {facts.number for facts in self.facts(_all([query, _label(layout.FIRST)]), len(numbers))}

    def count(self, query: Query) -> int:
        count: int = self.searcher.search(query, 1).count  # type: ignore[attr-defined]
        return count

    def facts(self, query: Query, limit: int, newest_first: bool = False) -> list[Facts]:
        order = "created" if newest_first else None
        return self.facts_at(self.searcher.search(query, limit, count=False, order_by_field=order).hits)

    def facts_at(self, hits: list[tuple[Any, tantivy.DocAddress]]) -> list[Facts]:
        if not (addresses := [address for _, address in hits]):
            return []
        columns = [self.searcher.fast_field_values(name, addresses) for name in Facts._fields]
        return list(map(Facts._make, zip(*columns, strict=True)))

    def recall(self, key: tuple[Any, ...]) -> Any:
        return self._memory.get(key)

    def remember(self, key: tuple[Any, ...], value: Any, size: int = 1) -> Any:
        if self._remembered > _REMEMBERED:
            self._memory, self._remembered = {}, 0
        self._memory[key] = value
        self._remembered += size
        return value


class View:
    """A snapshot as one viewer finds it at one moment."""

    def __init__(self, snapshot: Snapshot, selection: Selection, now: datetime) -> None:
        self._snapshot = snapshot
        expired = Query.range_query(
            SCHEMA, "expires", tantivy.FieldType.Integer, None, layout.microseconds(now), True, True, True
        )
        expired_count = snapshot.count(expired) if snapshot.has_expiries else 0
        self.rough_total = max(map(snapshot.ever_with, selection.keys))
        self._visible: Clauses = []
        if expired_count or self.rough_total < snapshot.ever_with(OPERATOR_KEY):
            keys = _any([_label(layout.label("key", key)) for key in selection.keys])
            self._visible.append((Occur.Must, Query.const_score_query(keys, 0)))
        if expired_count:
            self._visible.append((Occur.MustNot, expired))
        self._viewer = (selection.keys, expired_count)
        self._selection, self.keys = selection, selection.keys
        self._selected = self._visible + _filters(selection)

    @property
    def total(self) -> int:
        """The visible passages. Counting them takes 10 ms a million, so writes make do with `rough_total`."""
        return self.count(None) if self._visible else self._snapshot.size

    def matches(self, terms: Iterable[str], count: int) -> dict[Facts, float]:
        """The best `count` fragments or a few more, each with the score of its best passage."""
        scoring = []
        for term in map(layout.digest, terms):
            if holders := self.count(term):
                rarity = math.log(1 + (self.total - holders + 0.5) / (holders + 0.5))
                scoring.append(Query.const_score_query(_term("once", term), rarity))
                scoring.append(Query.const_score_query(_term("twice", term), rarity * _REPEAT_WEIGHT))
        if not scoring:
            return {}
        query, limit = self._within(_any(scoring)), count
        while True:
            hits = self._snapshot.searcher.search(query, limit, count=False, weight_by_field="brevity").hits
            best: dict[Facts, float] = {}
            for facts, (score, _) in zip(self._snapshot.facts_at(hits), hits, strict=True):
                best.setdefault(facts, score)
            if len(best) >= count or len(hits) < limit:
                return best
            limit *= 4

    def holders(self, terms: Collection[str], count: int) -> list[int]:
        """The fragments that hold the most of `terms`, and a third at least. Rougher than `matches`."""
        each = (Query.const_score_query(_term("once", layout.digest(term)), 1) for term in terms)
        wanted = [(Occur.Should, query) for query in each]
        query = self._within(Query.boolean_query(wanted, max(len(wanted) // 3, 1)))
        return [facts.number for facts in self._snapshot.facts(query, count)]

    def facts(self, numbers: Collection[int]) -> list[Facts]:
        if not numbers:
            return []
        named = Query.term_set_query(SCHEMA, "number", list(numbers))
        return self._snapshot.facts(self._within(_all([named, _label(layout.FIRST)])), len(numbers))

    def authors(self, codes: Iterable[int]) -> set[int]:
        """Those that wrote any selected fragment."""
        known = (code for code in codes if self._snapshot.searcher.doc_freq("author", code))
        return {code for code in known if self._snapshot.facts(self._within(_term("author", code)), 1)}

    def has_threads(self) -> bool:
        key = (self._viewer, self._selection)
        if (known := self._snapshot.recall(key)) is None:
            threaded = Query.range_query(SCHEMA, "thread", tantivy.FieldType.Integer, 1, None)
            known = self._snapshot.remember(key, self._snapshot.count(self._within(threaded)))
        return bool(known)

    def thread(self, thread: int) -> tuple[list[Facts], dict[int, int]]:
        """Its selected fragments in order, and each one's place by its number."""
        key = (self._viewer, self._selection, thread)
        if (known := self._snapshot.recall(key)) is None:
            query = self._within(_all([_term("thread", thread), _label(layout.FIRST)]))
            members = self._snapshot.facts(query, _LONGEST_THREAD, newest_first=True)
            members.sort(key=lambda facts: (facts.created, facts.number))
            places = {facts.number: place for place, facts in enumerate(members)}
            known = self._snapshot.remember(key, (members, places), len(members))
        return known  # type: ignore[no-any-return]

    def _within(self, query: Query) -> Query:
        return Query.boolean_query([(Occur.Must, query), *self._selected]) if self._selected else query

    def count(self, term: str | None) -> int:
        """The visible passages that hold `term`, or all of them."""
        key = (self._viewer, term)
        if (known := self._snapshot.recall(key)) is None:
            holding = [(Occur.Must, _term("once", term))] if term else []
            clauses = holding + self._visible
            count = self._snapshot.count(Query.boolean_query(clauses) if clauses[1:] else clauses[0][1])
            known = self._snapshot.remember(key, count)
        return int(known)


class Rarity:
    """Picks a text's rarest terms, among what the viewer may see. Counts too high to matter soon are kept."""

    def __init__(self) -> None:
        self._counts: dict[tuple[tuple[str, ...], int, str], int] = {}

    def rarest(self, view: View, terms: Iterable[str]) -> list[str]:
        if len(self._counts) > _REMEMBERED:
            self._counts = {}
        held, scale = [], view.rough_total.bit_length()  # so they are counted again as memory doubles
        for term in terms:
            count = self._counts.get(key := (view.keys, scale, term)) or view.count(layout.digest(term))
            if count >= _SETTLED:
                self._counts[key] = count
            if count:
                held.append((count, term))
        return [term for _, term in sorted(held)[:_RAREST]]


def _filters(selection: Selection) -> Clauses:
    filters = selection.filters
    named = {
        "topic": filters.topic and fold_topic(filters.topic),
        "kind": filters.kind,
        "agent": filters.agent,
    }
    required = [_label(layout.label(name, value)) for name, value in named.items() if value]
    if filters.since or filters.until:
        since, until = (end and layout.microseconds(end) for end in (filters.since, filters.until))
        required.append(
            Query.range_query(SCHEMA, "created", tantivy.FieldType.Integer, since, until and until - 1)
        )
    clauses = [(Occur.Must, Query.const_score_query(query, 0)) for query in required]
    return clauses if selection.turns else [*clauses, (Occur.MustNot, _label(layout.label("kind", TURN)))]


def _term(field: str, value: str | int) -> Query:
    return Query.term_query(SCHEMA, field, value, "basic")


def _label(label: str) -> Query:
    return _term("labels", label)


def _any(queries: list[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _all(queries: list[Query]) -> Query:
    return Query.boolean_query([(Occur.Must, query) for query in queries])
