"""The fragments that wait for the operator before any agent sees them."""

from typing import TYPE_CHECKING

from hawkins.dashboard import browsing
from hawkins.dashboard.visit import Redirect, View, Visit, link
from vecna.hive import view_of

if TYPE_CHECKING:
    from hawkins.runtime import Runtime


def count(hawkins: "Runtime") -> int:
    memory = view_of(hawkins.hive)
    return browsing.held_count(memory.databases, memory.clock())


def queue(visit: Visit) -> View:
    memory = view_of(visit.hawkins.hive)
    return View(
        "review.html", {"fragments": browsing.held(memory.databases, visit.get("after"), memory.clock())}
    )


def approve(visit: Visit) -> Redirect:
    visit.hawkins.hive.approve(visit.id)
    return Redirect(link("/ui/review", done="released"))


def reject(visit: Visit) -> Redirect:
    visit.hawkins.hive.reject(visit.id)
    return Redirect(link("/ui/review", done="discarded"))
