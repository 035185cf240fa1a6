"""What the `linear-ticket` command does. Results are in Linear's own field names."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from hawkins_core.errors import InvalidInput
from hawkins_core.redaction import redact
from hawkins_core.settings import Settings
from vines.fields import is_uuid
from vines.linear import config, reading, writing
from vines.linear.client import LinearClient
from vines.linear.models import Comment, Issue, canonical
from vines.linear.replies import Failure
from vines.linear.text import BODY_UNITS, TITLE_UNITS, clip
from vines.linear.workflow import choose_state

T = TypeVar("T")
Json = dict[str, object]

_log = logging.getLogger("hawkins")


@contextmanager
def open_tickets() -> Iterator["Tickets"]:
    settings = Settings.load()
    key = config.configured_key(settings) or config.key_from_1password()
    with LinearClient(settings, key) as client:
        yield Tickets(client, settings, key)


class Tickets:
    def __init__(self, client: LinearClient, settings: Settings, key: str) -> None:
        self._client = client
        self._settings = settings
        self._secrets = (*settings.secrets(), key)

    def create(self, title: str, *, description: str | None, parent: str | None, state: str | None) -> Json:
        fields = self._texts(title, description)
        if parent is not None:
            fields["parentId"] = _reference(parent)
        team_id = self._team_id()
        if state is not None:
            fields["stateId"] = self._state_id(state, team_id)
        fields |= {"id": str(uuid.uuid4()), "teamId": team_id}
        return _shown(_required(writing.create_issue(self._client, fields)))

    def update(
        self, reference: str, *, state: str | None, title: str | None, description: str | None
    ) -> Json:
        fields = self._texts(title, description)
        if not fields and state is None:
            raise InvalidInput("there is nothing to change. Give --state, --title or --description.")
        issue = self._issue(reference)
        if state is not None:
            fields["stateId"] = self._state_id(state, issue.team.id)
        return _shown(_required(writing.update_issue(self._client, issue.id, fields)))

    def comment(self, reference: str, body: str) -> Json:
        if not body.strip():
            raise InvalidInput("--body is blank. Give the comment's text.")
        issue = self._issue(reference)
        body = self._safe(body, BODY_UNITS)
        made = _required(writing.create_comment(self._client, str(uuid.uuid4()), issue.id, body))
        return _shown_comment(made) | {"issue": {"id": issue.id, "identifier": issue.identifier}}

    def get(self, reference: str) -> Json:
        issue = _required(reading.described_issue(self._client, _reference(reference)))
        children = _required(reading.children(self._client, [issue.id]))
        comments = _required(reading.comments(self._client, issue.id))
        return _shown(issue) | {
            "description": issue.description,
            "trashed": bool(issue.trashed),
            "children": {"nodes": [_shown(child) for child in children]},
            "comments": {"nodes": [_shown_comment(comment) for comment in comments]},
        }

    def matching(self, *, state: str | None, parent: str | None, limit: int) -> list[Json]:
        """The team's issues, or the parent's children, newest first."""
        if parent is None:
            team_id = self._team_id()
            conditions = {"team": {"id": {"eq": team_id}}}
        else:
            found = self._issue(parent)
            team_id, conditions = found.team.id, {"parent": {"id": {"eq": found.id}}}
        if state is not None:
            conditions["state"] = {"id": {"eq": self._state_id(state, team_id)}}
        return [_shown(issue) for issue in _required(reading.matching(self._client, conditions, limit))]

    def _issue(self, reference: str) -> Issue:
        return _required(reading.issue(self._client, _reference(reference)))

    def _team_id(self) -> str:
        team = config.required_team(self._settings)
        return team.lower() if is_uuid(team) else _required(reading.team(self._client, team)).id

    def _state_id(self, name: str, team_id: str) -> str:
        states = _required(reading.states(self._client, team_id))
        if state := choose_state(name, states, config.read_file().states):
            return state.id
        names = ", ".join(state.name for state in sorted(states, key=lambda state: state.position))
        raise InvalidInput(f"the team has no state {name!r}. Use one of: {names}.")

    def _texts(self, title: str | None, description: str | None) -> Json:
        fields: Json = {}
        if title is not None:
            if not title.strip():
                raise InvalidInput("--title is blank. Give the issue a title.")
            fields["title"] = self._safe(title, TITLE_UNITS)
        if description is not None:
            fields["description"] = self._safe(description, BODY_UNITS)
        return fields

    def _safe(self, text: str, units: int) -> str:
        text = redact(text, self._secrets).text
        if (clipped := clip(text, units)).endswith("…") and clipped != text:
            _log.warning("a text was cut to %d characters, to fit Linear", units)
        return clipped


def _required(outcome: T | Failure) -> T:
    if isinstance(outcome, Failure):
        raise outcome.error()
    return outcome


def _reference(text: str) -> str:
    if reference := canonical(text):
        return reference
    raise InvalidInput(
        f"{text[:80]!r} does not name an issue. Give its UUID, or an identifier such as ENG-42."
    )


def _shown(issue: Issue) -> Json:
    return issue.model_dump(include={"id", "identifier", "title", "url", "state", "parent"})


def _shown_comment(comment: Comment) -> Json:
    return comment.model_dump(mode="json", by_alias=True)
