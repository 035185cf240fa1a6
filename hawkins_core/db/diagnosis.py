"""What `hawkins setup` and `hawkins doctor` need to know about a database. Nothing here changes it."""

import pkgutil
import sqlite3
from dataclasses import dataclass
from importlib import import_module

import sqlalchemy as sa

from hawkins_core.db import tables
from hawkins_core.db.tables.metadata import metadata

_PREDECESSOR_TABLES = ("orchestration_ledger", "vecna_hive")


@dataclass(frozen=True, slots=True)
class Facts:
    version: str
    cipher: str | None = None
    """The TLS cipher, empty for plaintext, and None where there is no network."""
    syncs_commits: bool = True
    galera_nodes: int = 0


def facts(connection: sa.Connection) -> Facts:
    if connection.dialect.name == "sqlite":
        return Facts(sqlite3.sqlite_version)
    query = "SHOW SESSION STATUS WHERE Variable_name IN ('Ssl_cipher', 'wsrep_cluster_size')"
    status: dict[str, str] = dict(connection.exec_driver_sql(query).all())
    version, flush = connection.exec_driver_sql("SELECT VERSION(), @@innodb_flush_log_at_trx_commit").one()
    nodes = int(status.get("wsrep_cluster_size", 0))
    return Facts(version.partition("-")[0], status["Ssl_cipher"], flush in (1, 3), nodes)


def declared_tables() -> sa.MetaData:
    for module in pkgutil.iter_modules(tables.__path__):
        import_module(f"{tables.__name__}.{module.name}")
    return metadata


def incomplete_tables(connection: sa.Connection) -> list[str]:
    """Tables that are absent or lack a column, as after an old dump was loaded over an upgraded database."""
    stored = {name: columns for (_, name), columns in sa.inspect(connection).get_multi_columns().items()}
    return [
        name
        for name, table in declared_tables().tables.items()
        if set(table.c.keys()) - {column["name"] for column in stored.get(name, ())}
    ]


def predecessor_rows(connection: sa.Connection) -> dict[str, int]:
    """The size of each of the predecessor's tables. Meaningful only before the first migration."""
    present = set(sa.inspect(connection).get_table_names())
    return {
        name: connection.execute(sa.select(sa.func.count()).select_from(sa.table(name))).scalar_one()
        for name in _PREDECESSOR_TABLES
        if name in present
    }
