"""A checked plan, with every default filled in. Steps are stored in this form."""

import json
import uuid
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from vines.events import StepOutline
from vines.values import StepKind

OnInterrupt = Literal["retry", "ask"]
MAX_CRASHES = 5
_LONGEST_BACKOFF = 300


@dataclass(frozen=True)
class Definition:
    """`command` is a shell line or an argv. An agent step without one goes to OpenClaw."""

    kind: StepKind
    command: str | tuple[str, ...] | None = None
    agent: str | None = None
    text: str | None = None
    needs: tuple[str, ...] = ()
    retries: int = 0
    backoff: float = 1.0
    timeout: float | None = None
    on_interrupt: OnInterrupt = "retry"
    max_crashes: int = MAX_CRASHES
    redact: bool = True

    @cached_property
    def stored(self) -> str:
        changed = {
            name: value for name, value in vars(self).items() if value != getattr(Definition, name, None)
        }
        return json.dumps(changed, ensure_ascii=False)

    @classmethod
    def from_stored(cls, text: str) -> Self:
        values = json.loads(text)
        values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
        return cls(**values)

    def outline(self, step_id: str) -> StepOutline:
        return StepOutline(step_id, self.kind, self.agent, self.text)

    def delay_after(self, failures: int) -> float:
        """The wait doubles with each failure, up to five minutes unless it began longer."""
        return min(self.backoff * 2.0 ** min(failures - 1, 30), max(self.backoff, _LONGEST_BACKOFF))


@dataclass(frozen=True)
class Plan:
    """`digest` is the same for every spelling of one plan."""

    objective: str | None
    topic: str | None
    queue: str | None
    linear: bool
    parallel: int
    steps: dict[str, Definition]
    digest: str


def idempotency_key(run_id: str, step_id: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"hawkins:{run_id}:{step_id}"))
