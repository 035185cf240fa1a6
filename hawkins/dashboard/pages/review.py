"""The fragments that wait for the operator before any agent sees them."""

from typing import TYPE_CHECKING

from hawkins.dashboard import browsing
from hawkins.dashboard.pages.memory import databases
from hawkins.dashboard.visit import Redirect, View, Visit, link

if TYPE_CHECKING:
    from hawkins import Hawkins


def count(hawkins: "Hawkins") -> int:
    return browsing.held_count(databases(hawkins.hive), hawkins.hive.clock())


def queue(visit: Visit) -> View:
    hive = visit.hawkins.hive
    return View(
        "review.html", {"fragments": browsing.held(databases(hive), visit.get("after"), hive.clock())}
    )


def approve(visit: Visit) -> Redirect:
    visit.hawkins.hive.approve(visit.id)
    return Redirect(link("/ui/review", done="released"))


def reject(visit: Visit) -> Redirect:
    visit.hawkins.hive.reject(visit.id)
    return Redirect(link("/ui/review", done="discarded"))
