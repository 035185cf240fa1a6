"""Turning what a step said into fragments."""

import json
import logging
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace

from hawkins.learning import replies
from hawkins_core.errors import InvalidInput
from hawkins_core.memory_keys import fold_topic
from vecna.fragment import Fragment, Scope
from vecna.hive import View
from vecna.validation import NAME_LENGTH
from vines.events import Event

MOST_LESSONS = 10
LESSON_LENGTH = 2_000
DEFAULT_TOPIC = "lessons"
_NAMESPACE = uuid.UUID("7d1c2f0e-6b4a-4c57-9d38-52a1e0c9b6f4")


def texts(event: Event) -> list[str]:
    """A run with no topic did not ask for lessons, so only those that were handed in count."""
    # A plan's step hands in a file, with a lesson on each line.
    given = "\n".join(event.lessons).splitlines() if event.run.kind == "plan" else event.lessons
    handed_in = [lesson for text in given if (lesson := replies.as_lesson(text))]
    in_reply = replies.lesson_lines(event.output or "") if event.run.topic else []
    return list(dict.fromkeys([*handed_in, *in_reply]))[:MOST_LESSONS]


def remedy(event: Event, error: str, lessons: Sequence[str], used: Sequence[str]) -> str | None:
    """The error of an earlier attempt, with the best account there is of what then worked."""
    if not (signature := replies.signature(error)):
        return None
    # By id and not by text, so that forgetting the advice leaves no copy of it here.
    advice = [f"Following the advice {fragment_id}." for fragment_id in used[:3]]
    # An agent's reply tells what it did. What a command or a function puts out is only its product.
    reply = event.output if event.agent or event.run.kind == "agent" else None
    worked = " ".join([*lessons, *advice]) or replies.gist(reply or "", 300) or "Trying again."
    return f"Step {event.step_id} failed with: {signature}\nWhat worked: {worked}"


def widest_scope(author: str, sources: Iterable[Fragment]) -> Scope | None:
    """Those who may see every source. None where the sources set no limit."""
    audiences = [
        {source.source_agent, *(() if source.scope == "private" else source.scope)}
        for source in sources
        if source.scope != "fleet"
    ]
    if not audiences:
        return None
    return tuple(sorted(set.intersection(*audiences) - {author})) or "private"


def drafts(view: View, event: Event, contents: Iterable[str], scope: Scope | None) -> list[Fragment]:
    """Screened like any write. The id follows from the text, so a lesson learned again is stored once."""
    author, ticket = str(view.caller.agent), event.run.linear_parent
    is_sensitive = author in view.settings.vecna_sensitive_agents
    made = []
    for content in contents:
        try:
            fragment = view.draft(
                topic=event.run.topic or DEFAULT_TOPIC,
                sub_topic=event.step_id,
                content=content if len(content) <= LESSON_LENGTH else replies.gist(content, LESSON_LENGTH),
                kind="procedure",
                linear_ref=ticket if ticket and len(ticket) <= NAME_LENGTH else None,
                scope="private" if is_sensitive else scope,
                origin={"run": event.run.id, "step": event.step_id},
            ).fragment
        except InvalidInput as error:  # a bad lesson must not undo the step that it came with
            logging.getLogger("hawkins").warning(
                "a lesson of step %s was not stored: %s", event.step_id, error
            )
            continue
        identity = [fold_topic(fragment.topic), author, fragment.project, fragment.user, fragment.scope]
        made.append(
            replace(
                fragment, fragment_id=str(uuid.uuid5(_NAMESPACE, json.dumps([*identity, fragment.content])))
            )
        )
    return made
