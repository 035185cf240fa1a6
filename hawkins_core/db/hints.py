"""Holding a query to its index."""

from typing import Any, TypeVar

import sqlalchemy as sa

S = TypeVar("S", bound=sa.Select[*tuple[Any, ...]])


def by_index(query: S, table: sa.Table, index: str) -> S:
    """While its statistics are out of date, MariaDB may sort a whole table for the first rows of an index."""
    return query.with_hint(table, f"FORCE INDEX ({index})", "mariadb")
