import pytest
import sqlalchemy as sa

from hawkins_core.db import Database, schema
from hawkins_core.db.diagnosis import declared_tables
from hawkins_core.errors import DatabaseError
from hawkins_core.settings import Settings


def described(connection):
    inspector = sa.inspect(connection)

    def unordered(items):
        return sorted(repr(sorted((key, str(value)) for key, value in item.items())) for item in items)

    return {
        name: {
            "columns": [(c["name"], repr(c["type"]), c["nullable"], c["default"]) for c in columns],
            "key": inspector.get_pk_constraint(name)["constrained_columns"],
            "indexes": unordered(inspector.get_indexes(name)),
            "unique": unordered(inspector.get_unique_constraints(name)),
            "foreign": unordered(inspector.get_foreign_keys(name)),
            "checks": unordered(inspector.get_check_constraints(name)),
            "options": inspector.get_table_options(name),
        }
        for name in inspector.get_table_names()
        if name != "hawkins_schema_version" and (columns := inspector.get_columns(name))
    }


def test_migrations_build_the_declared_tables(database):
    metadata = declared_tables()
    migrated = database.read(described)
    assert migrated.keys() == metadata.tables.keys()
    database.read(metadata.drop_all)
    database.read(metadata.create_all)
    assert migrated == database.read(described)


def test_every_revision_can_run_again(database):
    before = database.read(described)
    database.write(lambda c: c.exec_driver_sql("UPDATE hawkins_schema_version SET version_num = '0001'"))
    database.migrate()
    assert database.read(schema.stored_revision) == schema.revisions()[-1]
    assert database.read(described) == before


def test_a_newer_schema_is_refused(database):
    database.write(lambda c: c.exec_driver_sql("UPDATE hawkins_schema_version SET version_num = '9999'"))
    for attempt in (Database.open, database.migrate):
        with pytest.raises(DatabaseError, match="later release") as raised:
            attempt()
        assert raised.value.code == "schema_ahead"


def test_mariadb_is_not_migrated_by_opening_it(mariadb_server, empty_mariadb):
    with pytest.raises(DatabaseError, match="hawkins setup"):
        Database.open()
    assert mariadb_server.sql("SHOW TABLES", empty_mariadb) == []


@pytest.mark.slow
def test_eight_processes_start_on_one_new_sqlite_file(spawn):
    script = (
        "import sys, alembic.command; from hawkins_core.db import Database\n"
        "print(flush=True); sys.stdin.readline(); Database.open().close()"
    )
    starters = [spawn("python", "-c", script, stdin=-1) for _ in range(8)]
    for starter in starters:
        starter.stdout.readline()
    for starter in starters:
        starter.stdin.close()
    assert [(starter.stderr.read(), starter.wait()) for starter in starters] == [("", 0)] * 8
    with Database(Settings.load()) as database:
        assert database.is_current()
