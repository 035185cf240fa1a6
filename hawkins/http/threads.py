"""Handing a request to a thread, without the two chained futures of `run_in_executor`."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    def __init__(self, count: int, name: str) -> None:
        self._count = count
        self._waiting: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None] = SimpleQueue()
        for number in range(count):
            threading.Thread(target=self._work, name=f"{name}-{number}", daemon=True).start()

    def run(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        """Work that is cancelled before its turn is not done."""
        future = asyncio.get_running_loop().create_future()
        self._waiting.put((work, future))
        return future

    def close(self) -> None:
        for _ in range(self._count):
            self._waiting.put(None)

    def _work(self) -> None:
        for work, future in iter(self._waiting.get, None):
            if future.cancelled():
                continue
            try:
                settle, outcome = future.set_result, work()
            except BaseException as error:
                settle, outcome = future.set_exception, error
            with suppress(RuntimeError):  # the loop has closed
                future.get_loop().call_soon_threadsafe(_unless_cancelled, future, settle, outcome)


def _unless_cancelled(future: "asyncio.Future[Any]", settle: Callable[[Any], None], outcome: Any) -> None:
    if not future.cancelled():
        settle(outcome)
