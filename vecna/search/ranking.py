"""One search, from the indexes' candidates to rows that were read again from the database."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from hawkins_core.db import Database
from hawkins_core.db.prepared import Prepared
from hawkins_core.db.tables.learning import records
from hawkins_core.db.tables.memory import hive
from vecna.access import Viewer
from vecna.fragment import Fragment
from vecna.search import fusion
from vecna.search.keywords.layout import name_code
from vecna.search.keywords.snapshot import View
from vecna.search.results import Hit
from vecna.search.text.dates import named_periods
from vecna.search.text.passages import passages
from vecna.search.text.terms import query_terms, telling_terms, terms, words
from vecna.store import rows

if TYPE_CHECKING:
    from vecna.search.vectors.table import Probe

DEPTH = 100
_SHALLOW_DEPTH = 30
UNRELATED_COSINE = 0.15
_NAME_WORDS = 3
_NAMING_WORDS = 100
RERANKED = 20
_SPARE = 5
_USUAL_LOSS = 0.85  # what low importance and age together leave of a score
_COUNTS = ("helped", "failed")


@dataclass(frozen=True, slots=True)
class Candidates:
    scores: Mapping[int, fusion.Parts]
    order: list[int]
    cosines: Mapping[int, float]


def wordings(query: str, view: View) -> list[str]:
    """What to embed: the query, and the query less any author that it names.

    A name draws a vector towards every text that mentions it, whatever the text is about.
    """
    names = _names(words(query))
    authors = view.authors(names)
    if not authors:
        return [query]
    spellings = "|".join(sorted((r"[\W_]+".join(names[code]) for code in authors), reverse=True))
    rest = re.sub(rf"\b(?:{spellings})\b(?:['\u2019]s)?", "", query, flags=re.IGNORECASE)
    return [query, rest] if rest != query and telling_terms(rest) else [query]


def candidates(query: str, view: View, probe: "Probe | None", limit: int, now: datetime) -> Candidates:
    cues = fusion.Cues(view.authors(_names(words(query))), named_periods(query, now))
    # With keywords alone, nothing far down could rise.
    is_deep = probe or cues.authors or cues.periods or view.has_threads()
    depth = max(DEPTH if is_deep else _SHALLOW_DEPTH, limit + _SPARE)
    matches = view.matches(query_terms(query), depth)
    facts = {each.number: each for each in matches}
    keyword = {each.number: score for each, score in matches.items()}
    cosines: dict[int, float] = {}
    floor = UNRELATED_COSINE
    if probe:
        nearest = probe.nearest(2 * depth)
        if len(nearest) == 2 * depth:
            floor = max(floor, min(nearest.values()))
        cosines = probe.cosines(keyword.keys() - nearest.keys()) | nearest
        facts |= {each.number: each for each in view.facts(nearest.keys() - keyword.keys())}
        cosines = {number: cosine for number, cosine in cosines.items() if number in facts}
    scores = fusion.fuse(keyword, cosines, floor)
    fusion.add_thread_context(scores, facts, view.thread)
    fusion.add_cues(scores, facts, cues)
    order = sorted([(sum(parts.values()), number) for number, parts in scores.items()], reverse=True)
    return Candidates(scores, [number for _, number in order], cosines)


def finalists(database: Database, found: Candidates, viewer: Viewer, count: int, now: datetime) -> list[Hit]:
    """The best `count` that the viewer still finds.

    A few more are read, since their rows may lift them, and more again if rows sank those that were read.
    """
    hits: list[Hit] = []
    for start in range(0, len(found.order), count + _SPARE):
        numbers = found.order[start : start + count + _SPARE]
        if len(hits) == count and hits[-1].score >= _USUAL_LOSS * sum(found.scores[numbers[0]].values()):
            break
        for packed, standing, *counts in _read(database, numbers):
            if viewer.finds(fragment := rows.unpack(packed), now):
                age = now - fragment.created_at
                parts = fusion.adjusted(found.scores[fragment.number], fragment.importance, age, standing)
                record = {} if standing is None else dict(zip(_COUNTS, counts, strict=True))
                hits.append(_hit(fragment, parts, record))
        hits = _ranked(hits)[:count]
    return hits


def reranked(query: str, hits: list[Hit], judge: Callable[[str, list[str]], list[float]]) -> list[Hit]:
    """Add a cross-encoder's verdict, from 0 to 1 times the best score, to the first few."""
    if not hits:
        return hits
    wanted = set(query_terms(query))
    texts = [
        max(passages(hit.fragment.content), key=lambda passage: len(wanted.intersection(terms(passage))))
        for hit in hits[:RERANKED]
    ]
    verdicts = judge(query, texts)
    low, spread = min(verdicts), (max(verdicts) - min(verdicts)) or 1.0
    judged = []
    for hit, verdict in zip(hits, verdicts, strict=False):
        parts = {**hit.explanation, "reranker": hits[0].score * (verdict - low) / spread}
        record = {name: parts.pop(name) for name in _COUNTS if name in parts}
        judged.append(_hit(hit.fragment, parts, record))
    return _ranked(judged + hits[RERANKED:])


def _read(database: Database, numbers: list[int]) -> Sequence[Sequence[Any]]:
    values = {f"n{place}": number for place, number in enumerate(numbers)}
    return database.read(lambda connection: _with_records(len(numbers)).rows(connection, values))


@cache
def _with_records(count: int) -> Prepared:
    named = hive.c.number.in_([sa.bindparam(f"n{place}") for place in range(count)])
    columns = rows.PACKED, *records.c["standing", "helped", "failed"]
    return Prepared(sa.select(*columns).select_from(hive.outerjoin(records)).where(named))


def _hit(fragment: Fragment, parts: fusion.Parts, record: Mapping[str, float]) -> Hit:
    """Rounded through integers, which is quicker than `round(value, 4)` and gives no negative zero."""
    parts = {name: round(value * 10_000) / 10_000 for name, value in parts.items()}
    return Hit(fragment, round(sum(parts.values()) * 10_000) / 10_000, {**parts, **record})


def _ranked(hits: list[Hit]) -> list[Hit]:
    return sorted(
        hits, key=lambda hit: (hit.score, hit.fragment.created_at, hit.fragment.number), reverse=True
    )


def _names(said: list[str]) -> dict[int, list[str]]:
    """Each run of words that could be an author's name, by its code."""
    said = said[:_NAMING_WORDS]
    return {
        name_code(said[start : start + length]): said[start : start + length]
        for length in range(1, _NAME_WORDS + 1)
        for start in range(len(said) - length + 1)
    }
