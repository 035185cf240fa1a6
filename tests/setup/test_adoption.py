"""`hawkins setup` on a database that the predecessor wrote. The server's zone is not UTC."""

import json
import signal
from datetime import UTC

import pymysql
import pytest

from tests.support.processes import run
from vecna import Hive
from vines import Ledger

COLUMNS = {
    "orchestration_ledger": "orchestration_id, linear_parent_id, objective_summary, state, last_agent_active,"
    " updated_at",
    "vecna_hive": "fragment_id, topic, sub_topic, content, source_agent, importance, linear_ticket_ref,"
    " is_deprecated, created_at",
}
pytestmark = pytest.mark.slow


@pytest.fixture
def sql(mariadb_server, empty_mariadb):
    mariadb_server.load_predecessor(empty_mariadb)
    return lambda statement: mariadb_server.sql(statement, empty_mariadb)


def rows(sql, suffix=""):
    return {
        table: sorted(sql(f"SET time_zone = '+00:00'; SELECT {columns} FROM {table}{suffix}"))
        for table, columns in COLUMNS.items()
    }


@pytest.mark.parametrize("driver", ["pymysql", "connector"])
def test_every_row_and_time_is_adopted_and_backed_up(sql, driver):
    if driver == "connector":
        pytest.importorskip("mariadb")
    before = rows(sql)
    done = run("hawkins", "setup", env={"TZ": "America/Denver", "MARIADB_DRIVER": driver})
    assert "orchestration_ledger (8 rows) and vecna_hive (31 rows)" in done.stdout
    assert rows(sql) == rows(sql, "_predecessor_backup") == before
    assert "up to date" in run("hawkins", "setup").stdout
    assert rows(sql) == before


def test_adopted_rows_are_found_as_before(sql):
    run("hawkins", "setup")
    with Hive.open() as hive:
        assert len(hive.recall("NGINX-config")) == 8
        assert len(hive.recall("cafe-menu")) == 2
        (pizza,) = hive.recall("🍕")
        assert (pizza.created_at.tzinfo, str(pizza.created_at)) == (UTC, "2026-12-12 16:32:36+00:00")
        assert hive.search("连接池")[0].topic == "数据库"
    status = run("vines", "status", env={"TZ": "Asia/Tokyo"}).stdout.splitlines()
    assert status[1].split()[1:] == ["executing", "ENG-42", "system-agent", "2026-12-25T16:32:46.000Z"]
    assert json.loads(run("hawkins", "recover", "--json").stdout)["summary"]["scanned"] == 5


@pytest.mark.parametrize("absent", COLUMNS)
def test_either_table_may_be_absent(sql, absent):
    expected = rows(sql) | {absent: []}
    sql(f"DROP TABLE {absent}")
    run("hawkins", "setup")
    assert rows(sql) == expected


def test_a_dry_run_changes_nothing(sql, home):
    assert "31 rows" in run("hawkins", "setup", "--dry-run").stdout
    assert sql("SHOW TABLES") == [("orchestration_ledger",), ("vecna_hive",)]
    assert not home.exists()


@pytest.mark.parametrize("mode", ["STRICT_ALL_TABLES", ""])
@pytest.mark.parametrize(
    "write",
    [
        "INSERT INTO vecna_hive (fragment_id, topic, content, source_agent) VALUES (UUID(), 't', 'c', 'a')",
        "INSERT INTO orchestration_ledger (orchestration_id, objective_summary, state)"
        " VALUES (UUID(), 'o', 'init')",
    ],
)
def test_an_old_process_fails_loudly(sql, mode, write):
    sql(write)
    run("hawkins", "setup")
    with pytest.raises(pymysql.Error):
        sql(f"SET sql_mode = '{mode}'; {write}")


DIE_AFTER_A_CHANGE = """
import os, signal, sys, sqlalchemy as sa
from hawkins_cli.hawkins_app import main
changes = iter(range(int(os.environ["CHANGES"]), 0, -1))

@sa.event.listens_for(sa.Engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    if statement.split()[0] in ("ALTER", "CREATE", "INSERT", "UPDATE") and next(changes) == 1:
        os.kill(os.getpid(), signal.SIGKILL)

sys.argv = ["hawkins", "setup"]
main()
"""


def test_setup_can_be_killed_again_and_again(sql):
    """Each try dies later than the last, until one gets through."""
    before = rows(sql)
    for kills in range(50):
        done = run("python", "-c", DIE_AFTER_A_CHANGE, env={"CHANGES": str(2 + kills)}, status=None)
        if done.returncode != -signal.SIGKILL:
            break
    assert (done.returncode, done.stderr) == (0, "")
    assert kills > 5
    assert rows(sql) == rows(sql, "_predecessor_backup") == before
    run("hawkins", "doctor")


def test_an_account_that_can_only_read_and_write_rows_is_enough(
    sql, mariadb_server, empty_mariadb, monkeypatch
):
    account = f"'{empty_mariadb}'@'{'127.0.0.1' if mariadb_server.host == '127.0.0.1' else '%'}'"
    sql(f"CREATE USER {account} IDENTIFIED BY 'pä@ss/wörd'")
    try:
        for_setup = "CREATE, ALTER, DROP, INDEX, REFERENCES"
        sql(f"GRANT SELECT, INSERT, UPDATE, DELETE, {for_setup} ON {empty_mariadb}.* TO {account}")
        monkeypatch.setenv(
            "MARIADB_URL", f"mariadb://{mariadb_server.host}:{mariadb_server.port}/{empty_mariadb}"
        )
        monkeypatch.setenv("MARIADB_USER", empty_mariadb)
        monkeypatch.setenv("MARIADB_PASSWORD", "pä@ss/wörd")
        run("hawkins", "setup")
        sql(f"REVOKE {for_setup} ON {empty_mariadb}.* FROM {account}")
        with Hive.open() as hive:
            stored = hive.connect(topic="t", content="Port 5432", source_agent="a").fragment
            latest = hive.evolve(stored.fragment_id, content="Port 5433").replacement
            assert hive.search("5433")[0].fragment_id == latest.fragment_id
            hive.forget(latest.fragment_id)
        with Ledger.open() as ledger, ledger.run("Try it", key="k") as work:
            assert work.step("one", lambda: 1) == 1
        for verb in ("recover", "doctor", "setup"):
            run("hawkins", verb)
    finally:
        sql(f"DROP USER {account}")
