"""Several statements in one round trip, for PyMySQL.

A statement whose result nobody reads can wait for the next one. BEGIN so travels with a transaction's first
statement, and its last writes with COMMIT. The server stops at the first that fails.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pymysql
from pymysql.constants.CLIENT import MULTI_STATEMENTS

_MOST_WAITING_BYTES = 65_536


def pipelined(arguments: dict[str, Any]) -> dict[str, Any]:
    """The driver's arguments for one new connection."""
    flags = arguments.get("client_flag", 0) | MULTI_STATEMENTS
    return arguments | {"client_flag": flags, "cursorclass": partial(Cursor, waiting=[])}


class Cursor(pymysql.cursors.Cursor):
    """`waiting` belongs to the connection, and is shared by all of its cursors."""

    def __init__(self, connection: Any, *, waiting: list[bytes]) -> None:
        super().__init__(connection)
        self._waiting = waiting
        self._defers = False

    @contextmanager
    def deferring(self) -> Iterator[None]:
        self._defers = True
        try:
            yield
        finally:
            self._defers = False

    def discard_waiting(self) -> None:
        self._waiting.clear()

    def execute(self, query: Any, args: Any = None) -> int:
        if not (self._waiting or self._defers):
            return super().execute(query, args)
        statement = self.mogrify(query, args).encode() if isinstance(query, str) else bytes(query)
        if self._defers and len(statement) + sum(map(len, self._waiting)) < _MOST_WAITING_BYTES:
            self._waiting.append(statement)
            return 0
        earlier, replies = self._waiting.copy(), 0
        self._waiting.clear()
        try:
            super().execute(b";".join([*earlier, statement]))  # type: ignore[call-overload]
            for replies in range(1, len(earlier) + 1):  # noqa: B007
                self.nextset()
        except pymysql.IntegrityError as error:
            if replies < len(earlier):  # the caller must not take it for its own duplicate, and go on
                raise pymysql.OperationalError(*error.args) from None
            raise
        return self.rowcount
