"""What a plan may say. Anything else is refused before it is stored, naming the step."""

import difflib
import graphlib
import hashlib
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from hawkins_core.errors import InvalidInput
from hawkins_core.settings.runs import AgentProgram
from vines import fields
from vines.plans.definition import MAX_CRASHES, Definition, OnInterrupt, Plan
from vines.plans.reading import MAX_BYTES

MAX_STEPS = 10_000
_GUESSED_AMONG = 200  # steps on each side: comparing two long ids takes a millisecond


def _meaningful(text: str) -> str:
    if not text.strip() or not fields.is_storable(text):
        raise ValueError("it is blank, or holds a NUL")
    return text


def _command(value: object) -> object:
    given = list(value) if isinstance(value, list | tuple) else [value]
    if not given or not all(type(word) in (str, int, float) for word in given):
        raise ValueError("give a shell line or a list of words, and put text that holds ': ' in quotes")
    words = [str(word) for word in given]
    _meaningful(words[0] and "".join(words))
    return tuple(words) if isinstance(value, list | tuple) else words[0]


def _few_agents(value: object) -> object:
    """Counted first, because pydantic would hold an error for each bad entry before it counted them."""
    if isinstance(value, Mapping) and len(value) > MAX_STEPS:
        raise ValueError(f"name at most {MAX_STEPS:,}")
    return value


Text = Annotated[str, AfterValidator(_meaningful)]
Name = Annotated[str, Field(max_length=64), AfterValidator(_meaningful)]
LongName = Annotated[str, Field(max_length=128), AfterValidator(_meaningful)]
Command = Annotated[str | tuple[str, ...], BeforeValidator(_command)]
Seconds = Annotated[float, BeforeValidator(fields.seconds)]
Needs = Annotated[
    tuple[str, ...],
    Field(fail_fast=True),
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


class _Section(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: object) -> object:
        if not isinstance(value, Mapping):
            raise ValueError(f"expected keys with values, such as `{next(iter(cls.model_fields))}: …`")
        for key in value:
            if key not in cls.model_fields:
                guess = difflib.get_close_matches(str(key)[:60].lower(), cls.model_fields, 1)
                hint = (
                    f"Did you mean {guess[0]}?" if guess else f"The keys are {', '.join(cls.model_fields)}."
                )
                raise ValueError(f"unknown key {key!r:.60}. {hint}")
        return {key: item for key, item in value.items() if item is not None}


class _Agent(_Section):
    command: Command


class _Step(_Section):
    id: LongName
    run: Command | None = None
    agent: Name | None = None
    message: Text | None = None
    approval: Text | None = None
    needs: Needs | None = None
    retries: int = Field(0, ge=0, le=1_000)
    backoff: Seconds = 1.0
    timeout: Annotated[Seconds, Field(gt=0)] | None = None
    on_interrupt: OnInterrupt | None = None
    max_crashes: int = Field(MAX_CRASHES, ge=1, le=1_000)
    redact: bool = True

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.run, self.agent or self.message, self.approval))) != 1:
            raise ValueError("give exactly one of `run`, `agent` with `message`, and `approval`")
        if self.agent and not self.message:
            raise ValueError("an agent needs a `message`")
        if self.approval and (extra := self.model_fields_set - {"id", "approval", "needs"}):
            raise ValueError(f"an approval takes no `{min(extra)}`: it waits until it is answered")
        return self


class _Plan(_Section):
    objective: Annotated[str, Field(max_length=65_535), AfterValidator(_meaningful)] | None = None
    topic: LongName | None = None
    queue: Name | None = None
    linear: bool | None = None
    parallel: int = Field(4, ge=1, le=256)
    agents: Annotated[dict[Name, _Agent], BeforeValidator(_few_agents)] = {}
    steps: list[_Step] = Field(min_length=1, max_length=MAX_STEPS, fail_fast=True)


def check_worker_plan(given: object, programs: Mapping[str, AgentProgram]) -> Plan:
    """A plan for workers. Its own `agents` outrank `programs`."""
    plan = _parsed(given)
    if not plan.objective:
        raise _refusal("the plan needs an `objective`")
    for step in plan.steps:
        if step.message and not step.agent:
            raise _refusal(f"step {step.id!r}: name the `agent` that gets the message")
    commands = {name: agent.command for name, agent in programs.items()}
    return _resolved(plan, commands | {name: agent.command for name, agent in plan.agents.items()}, True)


def check_agent_plan(given: object) -> Plan:
    """A plan whose author does the steps. It holds nothing that could be executed."""
    plan = _parsed(given)
    if plan.agents or plan.queue:
        raise _refusal("this plan is never given to a worker, so it takes no `agents` or `queue`")
    for step in plan.steps:
        if step.run:
            raise _refusal(f"step {step.id!r}: this plan holds no commands. Describe the work in `message`.")
    return _resolved(plan, {}, False)


def _refusal(problem: str) -> InvalidInput:
    return InvalidInput(problem, code="bad_plan")


def _parsed(given: Any) -> _Plan:
    try:
        return _Plan.model_validate(given)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
    where = [f"{part!s:.60}" for part in first["loc"]]
    if len(where) > 1 and where[0] == "steps":
        index = int(where[1])
        step = given["steps"][index] if isinstance(given["steps"], list | tuple) else None
        name = step.get("id") if isinstance(step, Mapping) else None
        where[:2] = [f"step {name!r:.130}" if isinstance(name, str) else f"step {index + 1}"]
    raise _refusal(f"{', '.join(where) or 'the plan'}: {first['msg'].removeprefix('Value error, ')}")


def _resolved(plan: _Plan, commands: Mapping[str, str | tuple[str, ...]], for_worker: bool) -> Plan:
    # Without the defaults, so that a later release's new keys leave the digests of stored plans alone.
    written = plan.model_dump(exclude_defaults=True)
    written["agents"] = sorted(written.get("agents", {}).items())
    if len(spelled := repr(sorted(written.items())).encode()) > 2 * MAX_BYTES:
        raise _refusal("the plan is over 4 MiB")
    steps: dict[str, Definition] = {}
    above: tuple[str, ...] = ()
    for step in plan.steps:
        if step.id in steps:
            raise _refusal(f"step {step.id!r}: an earlier step has the same id")
        command = step.run or commands.get(step.agent or "")
        steps[step.id] = Definition(
            kind="command" if step.run else "approval" if step.approval else "agent",
            command=command,
            agent=step.agent,
            text=step.message or step.approval,
            needs=above if step.needs is None else tuple(dict.fromkeys(step.needs)),
            retries=step.retries,
            backoff=step.backoff,
            timeout=step.timeout,
            # OpenClaw's gateway carries on without its caller, so there a retry may do the work twice.
            on_interrupt=step.on_interrupt
            or ("ask" if for_worker and step.agent and not command else "retry"),
            max_crashes=step.max_crashes,
            redact=step.redact,
        )
        above = (step.id,)
    _check_order(steps)
    linear = for_worker if plan.linear is None else plan.linear
    digest = hashlib.sha256(spelled).hexdigest()
    return Plan(plan.objective, plan.topic, plan.queue, linear, plan.parallel, steps, digest)


def _check_order(steps: Mapping[str, Definition]) -> None:
    for place, (step_id, step) in enumerate(steps.items()):
        for need in step.needs:
            if need not in steps:
                nearby = list(steps)[max(0, place - _GUESSED_AMONG) : place + _GUESSED_AMONG]
                guess = difflib.get_close_matches(need[:128], nearby, 1)
                hint = f" Did you mean {guess[0]!r}?" if guess else ""
                raise _refusal(f"step {step_id!r} needs {need!r:.130}, which is not a step.{hint}")
    try:
        graphlib.TopologicalSorter({step_id: step.needs for step_id, step in steps.items()}).prepare()
    except graphlib.CycleError as error:
        cycle = " → ".join(error.args[1])
        hint = "A step without `needs` follows the one above it."
        raise _refusal(f"these steps wait for each other in a cycle: {cycle:.500}. {hint}") from None
