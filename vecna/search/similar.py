"""Earlier fragments that resemble a new one. Writes call this, so it waits for no index or model."""

import threading
from collections import Counter
from datetime import datetime
from itertools import chain
from typing import NamedTuple

import sqlalchemy as sa

from hawkins_core.db import Database
from vecna.access import Viewer
from vecna.fragment import TURN, Fragment
from vecna.search import feed
from vecna.search.keywords.index import KeywordIndex, is_damage
from vecna.search.keywords.snapshot import View
from vecna.search.results import Hit, Selection
from vecna.search.text.terms import telling_terms
from vecna.store import rows

_RECENT = 300
_COMPARED_CHARACTERS = 1_000
_LEAST_LIKENESS = 0.4


class _Known(NamedTuple):
    fragment: Fragment
    terms: frozenset[str]


class Resemblance:
    """Looks in the index as it stands, and in the latest writes, which that may lack."""

    def __init__(self, database: Database, index: KeywordIndex) -> None:
        self._database = database
        self._index = index
        self._lock = threading.Lock()
        self._position: feed.Position | None = None
        self._recent: dict[int, _Known] = {}
        self._holders: dict[str, set[int]] = {}
        self.index_is_behind = False

    def find(self, fragment: Fragment, viewer: Viewer, limit: int, now: datetime) -> list[Hit]:
        own = _known(fragment).terms
        indexed, indexed_until = self._indexed(own, viewer, limit + 2, now)
        with self._lock:
            position = self._position = self._database.read(self._follow)
            shared = Counter(chain.from_iterable(self._holders.get(term, ()) for term in own))
            enough = _LEAST_LIKENESS * len(own) / 2
            known = [self._recent[number] for number, count in shared.items() if count >= enough]
            older = [number for number in indexed if number not in self._recent]
        self.index_is_behind = position.sequence - indexed_until > _RECENT * 0.8
        if older:
            known += map(_known, self._database.read(lambda link: rows.by_numbers(link, older)).values())
        alike = [
            (likeness, other)
            for other, terms in known
            if (likeness := 2 * len(own & terms) / (len(own) + len(terms) or 1)) >= _LEAST_LIKENESS
            and other.fragment_id != fragment.fragment_id
            and other.kind != TURN
            and viewer.finds(other, now)
        ]
        alike.sort(key=lambda pair: (-pair[0], -pair[1].number))
        return [
            Hit(other, round(each, 4), {"keyword": round(each, 4)}, each) for each, other in alike[:limit]
        ]

    def clear(self) -> None:
        with self._lock:
            self._position, self._recent, self._holders = None, {}, {}

    def _indexed(
        self, own: frozenset[str], viewer: Viewer, count: int, now: datetime
    ) -> tuple[list[int], int]:
        try:
            if snapshot := self._index.as_it_stands():
                view = View(snapshot, Selection(viewer.keys, turns=False), now)
                return view.holders(own, count), snapshot.position.sequence
        except BaseException as error:
            if not is_damage(error):  # which the next search repairs
                raise
        return [], 0

    def _follow(self, connection: sa.Connection) -> feed.Position:
        news = feed.read(connection, self._position, _RECENT) if self._position else None
        while news is None or news.more:
            self._recent, self._holders = {}, {}
            news = feed.read(connection, feed.recent(connection, _RECENT), 10 * _RECENT)
        for number in news.numbers:
            self._drop(number)
        for number, fragment in rows.by_numbers(connection, news.numbers).items():
            self._recent[number] = _known(fragment)
            for term in self._recent[number].terms:
                self._holders.setdefault(term, set()).add(number)
        while len(self._recent) > _RECENT:
            self._drop(next(iter(self._recent)))
        return news.position

    def _drop(self, number: int) -> None:
        for term in self._recent.pop(number).terms if number in self._recent else ():
            self._holders[term].remove(number)
            if not self._holders[term]:
                del self._holders[term]


def _known(fragment: Fragment) -> _Known:
    return _Known(fragment, frozenset(telling_terms(fragment.content[:_COMPARED_CHARACTERS])))
