"""Looking up many parents and their children in few requests, and stopping at the first sign of an outage."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar

from vines.linear import reading
from vines.linear.client import PAGE_SIZE, LinearClient
from vines.linear.models import Issue
from vines.linear.replies import Failure
from vines.linear.verdicts import (
    Failed,
    Found,
    Identity,
    Missing,
    Scan,
    Verdict,
    Wanted,
    before_asking,
    when_not_found,
)

T = TypeVar("T")

_ERRORS_IN_A_ROW = 3  # Linear also reports its own outages as errors under HTTP 200


def look_up(client: LinearClient, parents: Sequence[Wanted], workspace: str | None) -> Scan:
    """A verdict for each parent. `workspace` is the URL key expected of one that was never seen."""
    if isinstance(organization := reading.organization(client), Failure):
        return Scan.failed(parents, organization)
    asker = _Asker(client)
    verdicts: dict[Wanted, Verdict] = {}
    keys: dict[Wanted, str] = {}
    for wanted in parents:
        if failed := before_asking(wanted, organization, workspace):
            verdicts[wanted] = failed
        elif wanted.lookup_key:
            keys[wanted] = wanted.lookup_key
    answers = asker.issues(list(dict.fromkeys(keys.values())))
    live = {answer.id for answer in answers.values() if isinstance(answer, Issue) and not answer.trashed}
    children = asker.children(sorted(live))
    teams = cache(lambda: asker.ask(lambda: reading.teams(client)))
    identities = {}
    for wanted, key in keys.items():
        if isinstance(answer := answers[key], Failure):
            gone = answer.cause == "not_found"
            verdicts[wanted] = when_not_found(wanted, teams()) if gone else Failed.of(answer)
            continue
        identities[wanted] = Identity(answer.id, answer.team.id, organization.id, answer.url)
        if answer.trashed:
            verdicts[wanted] = Missing("trashed")
        elif isinstance(own := children[answer.id], Failure):
            verdicts[wanted] = Failed.of(own)
        else:
            verdicts[wanted] = Found(answer, tuple(own))
    return Scan(verdicts, identities, asker.outage)


class _Asker:
    """After an outage it sends nothing more, and answers every question with that failure."""

    def __init__(self, client: LinearClient) -> None:
        self._client = client
        self._errors = 0
        self.outage: Failure | None = None

    def ask(self, request: Callable[[], T | Failure]) -> T | Failure:
        if self.outage:
            return self.outage
        answer = request()
        if not isinstance(answer, Failure) or answer.cause == "not_found":
            self._errors = 0
            return answer
        self._errors += 1
        # Halving a batch down to its one malformed id takes about nine refusals in a row.
        if answer.is_outage or self._errors >= (12 if answer.cause == "invalid" else _ERRORS_IN_A_ROW):
            self.outage = answer
        return answer

    def issues(self, keys: list[str]) -> dict[str, Issue | Failure]:
        answers: dict[str, Issue | Failure] = {}
        for batch in _batches(keys):
            answers |= self._listed(batch)
        for key in keys:
            if key not in answers:
                answers[key] = self._single(key)
        return answers

    def _single(self, key: str) -> Issue | Failure:
        return self.ask(lambda: reading.issue(self._client, key))

    def _listed(self, keys: list[str]) -> dict[str, Issue | Failure]:
        found = self.ask(lambda: reading.issues(self._client, keys))
        if not isinstance(found, Failure):
            former = {name: issue for issue in found for name in issue.previous_identifiers}
            named = former | {name: issue for issue in found for name in (issue.id, issue.identifier)}
            return {key: named[key] for key in keys if key in named}
        if found.cause == "not_found":
            return {}  # of a list, this does not say which issue is meant
        if found.cause == "invalid" and len(keys) > 1:
            return self._listed(keys[: len(keys) // 2]) | self._listed(keys[len(keys) // 2 :])
        return dict.fromkeys(keys, found)

    def children(self, parent_ids: list[str]) -> dict[str, list[Issue] | Failure]:
        answers: dict[str, list[Issue] | Failure] = {}
        for batch in _batches(parent_ids):
            answers |= self._families(batch)
        return answers

    def _families(self, parent_ids: list[str]) -> dict[str, list[Issue] | Failure]:
        if isinstance(found := self.ask(lambda: reading.children(self._client, parent_ids)), Failure):
            return dict.fromkeys(parent_ids, found)
        families = defaultdict(list)
        for child in found:
            families[child.parent.id if child.parent else None].append(child)
        return {parent_id: families[parent_id] for parent_id in parent_ids}


def _batches(items: list[str]) -> Iterator[list[str]]:
    return (items[start : start + PAGE_SIZE] for start in range(0, len(items), PAGE_SIZE))
