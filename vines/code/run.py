"""A run in ordinary Python code."""

import inspect
import time
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar, cast

from hawkins_core.errors import InvalidInput
from vines.code.context import CURRENT
from vines.code.recorder import Recorder, define
from vines.plans.definition import OnInterrupt

T = TypeVar("T")


class Run:
    """Given by `with ledger.run(...)`. Threads may run different steps of it at once."""

    def __init__(self, recorder: Recorder) -> None:
        self.id = recorder.run.id
        self._recorder = recorder

    def step(
        self,
        name: str,
        function: Callable[[], T],
        *,
        retries: int = 0,
        backoff: float | timedelta = 1.0,
        on_interrupt: OnInterrupt = "retry",
        redact: bool = True,
    ) -> T:
        """Call `function` and store its result, or give the result that is stored already.

        The result must be JSON, and comes back as JSON would give it: a tuple becomes a list.
        """
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise InvalidInput(
                f"step {name!r} needs a plain function. For an async one, use `async with ledger.run(...)`."
            )
        call = self._recorder.call(name, define(retries, backoff, on_interrupt, redact))
        while not call.done:
            context = self._recorder.begin(call)
            outer = CURRENT.set(context)
            try:
                value = function()
            except BaseException as error:
                if (delay := self._recorder.fail(call, context, error)) is None:
                    raise
                time.sleep(delay)
            else:
                self._recorder.succeed(call, context, value)
            finally:
                CURRENT.reset(outer)
        return cast(T, call.result)
