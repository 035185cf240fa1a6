"""Driver errors, sorted into what may be retried and translated into messages without SQL or values."""

import sqlite3

from sqlalchemy.exc import DBAPIError

from hawkins_core.errors import DatabaseError

_LOCK_CONFLICTS = {1020, 1205, 1213}
# 1047 and 1180 are Galera's: the node is not ready, or lost its quorum during a commit.
CONNECTION_LOST = {1047, 1053, 1180, 1927, 2002, 2003, 2006, 2013, 2026, 2055, 4031}

_RESTART = "the connection failed or timed out. Check that the server is running"
_GRANT = "the account lacks a privilege. See 'The MariaDB account' in INSTALL.md"
_LOGIN = "the account was refused. Check MARIADB_USER and MARIADB_PASSWORD, and whether it requires TLS"
_SCHEMA = "a table or column is missing. Run `hawkins doctor`"
_FULL = "the disk is full. Free some space and try again"
_BUSY = "another transaction held a lock for too long. Try again"
_READ_ONLY = "the server is read-only. Point MARIADB_URL at the writer"
_MARIADB_CAUSES = {
    **dict.fromkeys(CONNECTION_LOST, _RESTART),
    **dict.fromkeys(_LOCK_CONFLICTS, _BUSY),
    **dict.fromkeys((1142, 1143, 1227), _GRANT),
    **dict.fromkeys((1045, 1698), _LOGIN),
    **dict.fromkeys((1054, 1146), _SCHEMA),
    **dict.fromkeys((1021, 1114), _FULL),
    **dict.fromkeys((1290, 1836), _READ_ONLY),
    1040: "it has too many connections. Raise max_connections, or run fewer processes",
    1044: "the account may not use that database. See 'The MariaDB account' in INSTALL.md",
    1049: "the database does not exist. Create it: see 'The MariaDB account' in INSTALL.md",
    1130: "the server has no account for this host. See 'The MariaDB account' in INSTALL.md",
    1153: "a statement was too large. Set max_allowed_packet to 16M or more",
    2005: "the host name is not known. Check MARIADB_URL",
    3159: "the server requires TLS. Set MARIADB_SSL=required, with MARIADB_SSL_CA for a private CA",
}
_SQLITE_CAUSES = {
    sqlite3.SQLITE_BUSY: _BUSY,
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: "a read or write failed. Check the disk's free space and health",
    sqlite3.SQLITE_CANTOPEN: "the file cannot be opened. Check that its folder exists and is yours",
    sqlite3.SQLITE_READONLY: "the file is read-only. Check its permissions and its folder's",
    sqlite3.SQLITE_NOTADB: "the file is not a database. Move it away, or restore it from a backup",
    sqlite3.SQLITE_CORRUPT: "the file is damaged. Restore it from a backup",
}


def error_number(error: BaseException) -> int | None:
    """MariaDB's error number, or SQLite's extended result code."""
    cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
    first = cause.args[0] if cause.args else None
    number = getattr(cause, "sqlite_errorcode", None) or getattr(cause, "errno", None) or first
    return number if isinstance(number, int) else None


def _from_sqlite(error: DBAPIError) -> bool:
    return isinstance(error.orig, sqlite3.Error)


def is_duplicate(error: DBAPIError) -> bool:
    on_sqlite = (sqlite3.SQLITE_CONSTRAINT_UNIQUE, sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY)
    return error_number(error) in (on_sqlite if _from_sqlite(error) else (1062,))


def is_lock_conflict(error: DBAPIError) -> bool:
    """Whether the transaction lost to another, so that running all of it again is safe."""
    return not _from_sqlite(error) and error_number(error) in _LOCK_CONFLICTS


def translate(error: DBAPIError, database: str) -> DatabaseError:
    """The driver's own text is left out, because it quotes statements and values."""
    number = error_number(error)
    if _from_sqlite(error):
        cause = _SQLITE_CAUSES.get((number or 0) & 0xFF)
    else:
        cause = _RESTART if error.connection_invalidated else _MARIADB_CAUSES.get(number or 0)
    cause = cause or f"a statement was refused ({type(error.orig).__name__}). Run `hawkins doctor`"
    return DatabaseError(f"{database}: {cause}." + (f" (error {number})" if number else ""))
