"""The arguments of memory's operations, which the tools and the HTTP routes share."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from hawkins.tools.operation import Relayed
from hawkins_core.errors import InvalidInput
from vecna import validation
from vecna.fragment import KINDS, TURN

Name = Annotated[str, Field(min_length=1, max_length=validation.NAME_LENGTH)]
Topic = Annotated[str, Field(min_length=1, max_length=validation.TOPIC_LENGTH)]
Content = Annotated[str, Field(min_length=1, max_length=validation.CONTENT_BYTES)]
Importance = Annotated[int, Field(ge=1, le=5)]
Limit = Annotated[int, Field(ge=1)]
Query = Annotated[str, Field(min_length=1, max_length=validation.QUERY_LENGTH)]
Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Kind = Annotated[str, Field(json_schema_extra={"enum": list(KINDS)})]
AnyKind = Annotated[str, Field(json_schema_extra={"enum": [*KINDS, TURN]})]
Scope = (
    Literal["fleet", "private"]
    | Annotated[list[Name], Field(min_length=1, max_length=validation.MAX_NAMED_AGENTS)]
)

_SCOPE = 'Who may see it: "fleet" (every agent), "private" (its author), or a list of agents.'
_LIMIT = f"How many at most, up to {validation.MAX_LIMIT}."


class Nothing(Relayed):
    pass


class Connect(Relayed):
    topic: Topic = Field(description="A short, stable subject, such as `nginx`. Reuse existing ones.")
    content: Content = Field(description="One fact, written so that it makes sense on its own.")
    source_agent: Name | None = Field(
        None, description="The author. Needed unless the connection names an agent, which outranks it."
    )
    sub_topic: Topic | None = Field(None, description="A narrower subject.")
    importance: Importance | None = Field(
        None, description="1 (trivia) to 5 (never to be missed). Default 3."
    )
    linear_ref: Name | None = Field(None, description="The ticket that it came from, such as `ENG-42`.")
    scope: Scope | None = Field(None, description=_SCOPE)
    kind: Kind | None = Field(None, description="Default `fact`.")
    thread: str | None = Field(
        None,
        min_length=1,
        max_length=validation.THREAD_LENGTH,
        description="Joins consecutive parts of one conversation or document.",
    )
    ttl_days: float | None = Field(
        None, gt=0, le=validation.MAX_TTL_DAYS, description="Days after which it expires."
    )


class Recall(Relayed):
    topic: Topic = Field(description="The topic, in any letter case.")
    ticket: str | None = Field(
        None, max_length=validation.NAME_LENGTH, description="Put this ticket's fragments first."
    )
    limit: Limit | None = Field(None, description=f"{_LIMIT} Default {validation.DEFAULT_LIMIT}.")
    format: Literal["json", "context"] | None = Field(None, description="`context` gives text for a prompt.")


class Search(Relayed):
    query: Query = Field(description="A question or keywords, in plain words.")
    limit: Limit | None = Field(None, description=f"{_LIMIT} Default {validation.DEFAULT_LIMIT}.")
    topic: Topic | None = Field(None, description="Only this topic.")
    kind: AnyKind | None = Field(None, description="Only this kind. `turn` is the transcript.")
    agent: Name | None = Field(None, description="Only what this agent wrote.")
    since: Time | None = Field(None, description="Only from this ISO 8601 time on.")
    until: Time | None = Field(None, description="Only before this ISO 8601 time.")


class Context(Relayed):
    query: Query = Field(description="The task or question at hand.")
    budget: Limit | None = Field(None, description="The most tokens that the block may take.")
    limit: Limit | None = Field(None, description=_LIMIT)
    min_score: float | None = Field(None, ge=0, le=1, description="How relevant a fragment must be.")
    topic: Topic | None = Field(None, description="Only this topic.")
    kind: AnyKind | None = Field(None, description="Only this kind.")


class ById(Relayed):
    fragment_id: str = Field(min_length=1, description="The fragment's id.")

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """A `Hive` would say that nothing has that id, which would hide a misspelled argument."""
        given = super().parse(values)
        if not isinstance(given.fragment_id, str) or not given.fragment_id:
            raise InvalidInput("fragmentId is required, as a string")
        return given


class Evolve(ById):
    content: Content = Field(description="The corrected text, in full.")
    importance: Importance | None = Field(None, description="1 to 5. By default it is kept.")
    reason: str | None = Field(None, max_length=validation.REASON_LENGTH, description="Why it changed.")


class Share(ById):
    scope: Scope = Field(description=_SCOPE)


class ForAgent(Relayed):
    agent: Name | None = Field(None, description="One agent. Without it, the default for all agents.")


class Bind(ForAgent):
    project: Name | None = Field(None, description="The project to read and write in.")
    user: Name | None = Field(None, description="The user whose memory it is.")
