"""Column types that behave alike on both engines. Migrations use them, so their storage never changes."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

TABLE_OPTIONS: dict[str, Any] = {
    "mariadb_engine": "InnoDB",
    "mariadb_charset": "utf8mb4",
    # The usual collations make "Ab", "ab" and "Ab " equal, and most emoji too. Fold keys in Python instead.
    "mariadb_collate": "utf8mb4_nopad_bin",
    # Without this, SQLite gives a deleted last row's number to the next row.
    "sqlite_autoincrement": True,
}

LongText = sa.Text().with_variant(mysql.LONGTEXT(), "mariadb")
LongBlob = sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mariadb")
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
"""An auto-increment primary key. On MariaDB, number 2 can become visible before number 1."""


class UtcTime(sa.TypeDecorator[datetime]):
    """An aware datetime, stored as UTC to the microsecond in a type that passes 2038."""

    impl = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mariadb")
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)
