"""Statements that run for every durable step, sent straight to the driver.

SQLAlchemy still writes the SQL and converts the values. What is skipped is its work around each execution,
which costs several times what SQLite does.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from hawkins_core.db.failures import CONNECTION_LOST, error_number


@dataclass(frozen=True)
class _Compiled:
    sql: str
    positional: bool
    parameters: Sequence[tuple[str, Any, Callable[[Any], Any] | None]]
    """Each one's name, its value unless one is given, and its conversion."""


class Prepared:
    def __init__(self, statement: sa.Insert | sa.Update | sa.Select[Any]) -> None:
        self._statement = statement.inline() if isinstance(statement, sa.Insert) else statement
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    def run(self, connection: sa.Connection, values: Mapping[str, Any]) -> Any:
        """The number of rows that a write matched. A query gives its first value, unconverted, or None."""
        dialect = connection.dialect
        key = (dialect.driver, *values)
        if not (compiled := self._compiled.get(key)):
            compiled = self._compiled[key] = self._compile(dialect, list(values))
        given = [
            convert(values.get(name, fixed)) if convert else values.get(name, fixed)
            for name, fixed, convert in compiled.parameters
        ]
        names = (name for name, _, _ in compiled.parameters)
        try:
            with closing(connection.connection.cursor()) as cursor:
                cursor.execute(
                    compiled.sql, given if compiled.positional else dict(zip(names, given, strict=True))
                )
                if not isinstance(self._statement, sa.Select):
                    return cursor.rowcount
                return next((row[0] for row in cursor.fetchall()), None)
        except dialect.loaded_dbapi.Error as error:
            lost = error_number(error) in CONNECTION_LOST or dialect.is_disconnect(error, None, None)
            if lost:
                connection.invalidate()
            raise DBAPIError.instance(
                None, None, error, dialect.loaded_dbapi.Error, connection_invalidated=lost
            ) from None
        except BaseException:
            connection.invalidate()  # Ctrl-C may leave a reply unread, which the next statement would get
            raise

    def _compile(self, dialect: sa.Dialect, names: list[str]) -> _Compiled:
        compiled = self._statement.compile(dialect=dialect, column_keys=names)
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        if missing := [name for name, bind in binds.items() if bind.required and name not in names]:
            raise TypeError(f"no value for {missing}")
        parameters = [
            (name, binds[name].value, binds[name].type.dialect_impl(dialect).bind_processor(dialect))
            for name in compiled.positiontup or binds
        ]
        return _Compiled(compiled.string, compiled.positional, parameters)
