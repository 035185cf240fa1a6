"""Searching and browsing memory, and changing one fragment."""

from dataclasses import replace

from hawkins.dashboard import browsing
from hawkins.dashboard.visit import Redirect, Reply, Slice, View, Visit, link
from hawkins_core.errors import Conflict, InvalidInput
from vecna import validation
from vecna.fragment import KINDS, TURN
from vecna.hive import view_of

_RESULTS = 30
_KINDS = (*KINDS, TURN)


def home(visit: Visit) -> View:
    hive = visit.hawkins.hive
    if not (query := visit.get("q")):
        memory = view_of(hive)
        topics = browsing.topics(memory.databases, visit.fields.get("after"), memory.clock())
        return View("topics.html", {"topics": topics, "kinds": _KINDS})
    filters = {name: visit.get(name) for name in ("topic", "kind", "agent")}
    hits = hive.search(query, limit=_RESULTS, explain=True, **filters)
    return View("search.html", {"hits": hits, "most": _RESULTS, "caveat": hits.notice, "kinds": _KINDS})


def topic(visit: Visit) -> View:
    memory = view_of(visit.hawkins.hive)
    name, now = validation.topic(visit.fields.get("topic")), memory.clock()
    values = {
        "name": name,
        "summary": browsing.topic(memory.databases, name, now),
        "fragments": browsing.in_topic(memory.databases, name, visit.get("after"), now),
        "kinds": _KINDS,
    }
    return View("topic.html", values)


def fragment(visit: Visit, error: Exception | None = None) -> View:
    hive = visit.hawkins.hive
    shown = hive.fragment(visit.id)
    values = {
        "fragment": shown,
        "versions": Slice.of(
            list(enumerate(hive.history(shown.fragment_id), 1))[::-1], visit.number("lineage")
        ),
        "origin_run": str((shown.origin or {}).get("run", "")),
        "record": visit.hawkins.learning.record(shown.fragment_id),
        "error": error,
        "draft": visit.fields if error else {},
    }
    return View("fragment.html", values)


def evolve(visit: Visit) -> Reply:
    try:
        evolved = visit.hawkins.hive.evolve(
            visit.id,
            content=visit.fields.get("content", ""),
            importance=visit.number("importance"),
            reason=visit.get("reason"),
        )
    except (InvalidInput, Conflict) as error:
        # The page comes back with what was typed, so that none of it is lost.
        return replace(fragment(visit, error), status=error.http_status)
    done = "held" if evolved.held else "evolved"
    return Redirect(link(f"/ui/memory/{evolved.replacement.fragment_id}", done=done))


def forget(visit: Visit) -> Redirect:
    forgotten = visit.hawkins.hive.forget(visit.id)
    return Redirect(link("/ui/memory", done="forgotten" if forgotten.scrubbed else "unscrubbed"))
