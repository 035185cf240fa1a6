"""A run in async code."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar, overload

from hawkins_core.errors import InvalidInput
from vines.code.context import CURRENT
from vines.code.recorder import Recorder, define
from vines.plans.definition import OnInterrupt

T = TypeVar("T")


class AsyncRun:
    """Given by `async with ledger.run(...)`. The database is used from threads, so the loop never blocks."""

    def __init__(self, recorder: Recorder) -> None:
        self.id = recorder.run.id
        self._recorder = recorder

    @overload
    async def step(
        self,
        name: str,
        function: Callable[[], Awaitable[T]],
        *,
        retries: int = ...,
        backoff: float | timedelta = ...,
        on_interrupt: OnInterrupt = ...,
        redact: bool = ...,
    ) -> T: ...

    @overload
    async def step(
        self,
        name: str,
        function: Callable[[], T],
        *,
        retries: int = ...,
        backoff: float | timedelta = ...,
        on_interrupt: OnInterrupt = ...,
        redact: bool = ...,
    ) -> T: ...

    async def step(
        self,
        name: str,
        function: Callable[[], Any],
        *,
        retries: int = 0,
        backoff: float | timedelta = 1.0,
        on_interrupt: OnInterrupt = "retry",
        redact: bool = True,
    ) -> Any:
        """As `Run.step`. A plain function runs in a thread, and whatever awaitable it gives is awaited."""
        if not callable(function):
            raise InvalidInput(f"step {name!r} needs a function, not its result: pass `lambda: work(...)`.")
        recorder = self._recorder
        call = await asyncio.to_thread(recorder.call, name, define(retries, backoff, on_interrupt, redact))
        while not call.done:
            context = await asyncio.to_thread(recorder.begin, call)
            outer = CURRENT.set(context)
            try:
                value = await _result(function)
            except BaseException as error:
                if (delay := await asyncio.to_thread(recorder.fail, call, context, error)) is None:
                    raise
                await asyncio.sleep(delay)
            else:
                await to_the_end(partial(recorder.succeed, call, context, value))
            finally:
                CURRENT.reset(outer)
        return call.result


async def _result(function: Callable[[], Any]) -> Any:
    value = function() if inspect.iscoroutinefunction(function) else await to_the_end(function)
    return await value if inspect.isawaitable(value) else value


async def to_the_end(function: Callable[[], T]) -> T:
    """Call it in a thread. A cancelled task waits for the thread, so that the run is held while it works."""
    work = asyncio.ensure_future(asyncio.to_thread(function))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        await asyncio.gather(work, return_exceptions=True)
        raise
