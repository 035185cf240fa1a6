"""The cluster of docs/galera.md. One test, since a cluster takes long to start."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from hawkins_core.db import Database
from hawkins_core.errors import DatabaseError
from tests.support.galera import galera_cluster
from tests.support.processes import run, wait_until
from vecna import Hive

pytestmark = [pytest.mark.slow, pytest.mark.timeout(480)]


def test_the_documented_cluster_fails_over_to_one_writer_and_loses_nothing(monkeypatch):
    with galera_cluster() as galera:
        galera.sql("CREATE DATABASE hawkins")
        monkeypatch.setenv("MARIADB_URL", galera.url("hawkins"))
        run("vines", "init-db")
        doctor_knows_a_cluster(galera)
        memory_outlives_the_writer(galera)
        a_commit_without_a_quorum_is_unknown(galera)


def doctor_knows_a_cluster(galera):
    for sync_wait, status in ((0, "fail"), (1, "warn")):
        for node in galera.nodes.values():
            node.sql(f"SET GLOBAL wsrep_sync_wait = {sync_wait}")
        report = json.loads(run("hawkins", "doctor", "--json", status=None).stdout)
        [check] = [check for check in report["checks"] if check["name"] == "galera"]
        assert check["status"] == status
        assert "docs/galera.md" in check["fix"]


def memory_outlives_the_writer(galera):
    with Hive.open() as hive:

        def found():
            with suppress(DatabaseError):
                return {fragment.content for fragment in hive.search("note")}

        hive.connect(topic="t", content="first note", source_agent="a")
        assert found() == {"first note"}
        old = galera.writer()
        old.kill()
        assert wait_until(found, timeout=120) == {"first note"}
        hive.connect(topic="t", content="later note", source_agent="a")

        old.rejoin()
        galera.wait_until_whole()
        with ThreadPoolExecutor(8) as pool:
            [writer] = set(pool.map(lambda _: galera.writer(), range(200)))
        assert writer is not old
        assert found() == {"first note", "later note"}
        assert old.sql("SELECT COUNT(*) FROM vecna_hive", "hawkins") == [(2,)]


def a_commit_without_a_quorum_is_unknown(galera):
    writer = galera.writer()
    # Not through the proxy, which might close the connection before the node has answered.
    with Database.open(writer.url("hawkins")) as database, ExitStack() as frozen:

        def write_and_lose_the_others(connection):
            connection.exec_driver_sql("UPDATE vecna_hive SET content = 'changed'")
            for node in set(galera.nodes.values()) - {writer}:
                frozen.enter_context(node.frozen())

        with pytest.raises(DatabaseError) as raised:
            database.write(write_and_lose_the_others)
    assert raised.value.code == "commit_unknown", raised.value
