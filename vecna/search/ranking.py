"""One search, from the indexes' candidates to rows that were read again from the database."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING

from hawkins_core.db import Database
from vecna.access import Viewer
from vecna.fragment import Fragment
from vecna.search import fusion
from vecna.search.keywords.layout import name_code
from vecna.search.keywords.snapshot import View
from vecna.search.results import Hit
from vecna.search.text.dates import named_periods
from vecna.search.text.passages import passages
from vecna.search.text.terms import query_terms, terms, words
from vecna.store import rows

if TYPE_CHECKING:
    from vecna.search.vectors.table import Probe

DEPTH = 100
UNRELATED_COSINE = 0.15
_NAME_WORDS = 3
_NAMING_WORDS = 100
_RERANKED = 20


@dataclass(frozen=True, slots=True)
class Candidates:
    scores: Mapping[int, fusion.Parts]
    order: list[int]
    cosines: Mapping[int, float]


def candidates(query: str, view: View, probe: "Probe | None", limit: int, now: datetime) -> Candidates:
    depth = max(DEPTH, limit)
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
    fusion.add_cues(scores, facts, fusion.Cues(_names(query), named_periods(query, now)))
    order = sorted([(sum(parts.values()), number) for number, parts in scores.items()], reverse=True)
    return Candidates(scores, [number for _, number in order], cosines)


def finalists(database: Database, found: Candidates, viewer: Viewer, count: int, now: datetime) -> list[Hit]:
    """The best `count` that the viewer still finds. Whatever is kept beside a row adjusts its score here."""
    hits: list[Hit] = []
    pending = iter(found.order)
    while len(hits) < count and (numbers := list(islice(pending, count - len(hits)))):
        hits += [
            _hit(fragment, fusion.adjusted(found.scores[number], fragment, now))
            for number, fragment in _read(database, numbers).items()
            if viewer.finds(fragment, now)
        ]
    return _ranked(hits)


def reranked(query: str, hits: list[Hit], judge: Callable[[str, list[str]], list[float]]) -> list[Hit]:
    """Add a cross-encoder's verdict, from 0 to 1 times the best score, to the first few."""
    if not hits:
        return hits
    wanted = set(query_terms(query))
    texts = [
        max(passages(hit.fragment.content), key=lambda passage: len(wanted.intersection(terms(passage))))
        for hit in hits[:_RERANKED]
    ]
    verdicts = judge(query, texts)
    low, spread = min(verdicts), (max(verdicts) - min(verdicts)) or 1.0
    judged = [
        _hit(hit.fragment, {**hit.explanation, "reranker": hits[0].score * (verdict - low) / spread})
        for hit, verdict in zip(hits, verdicts, strict=False)
    ]
    return _ranked(judged + hits[_RERANKED:])


def _read(database: Database, numbers: list[int]) -> dict[int, Fragment]:
    return database.read(lambda connection: rows.by_numbers(connection, numbers))


def _hit(fragment: Fragment, parts: fusion.Parts) -> Hit:
    parts = {name: round(value, 4) + 0.0 for name, value in parts.items()}  # + 0.0: no negative zero
    return Hit(fragment, round(sum(parts.values()), 4), parts)


def _ranked(hits: list[Hit]) -> list[Hit]:
    return sorted(
        hits, key=lambda hit: (hit.score, hit.fragment.created_at, hit.fragment.number), reverse=True
    )


def _names(query: str) -> set[int]:
    said = words(query)[:_NAMING_WORDS]
    return {
        name_code(said[start : start + length])
        for length in range(1, _NAME_WORDS + 1)
        for start in range(len(said) - length + 1)
    }
