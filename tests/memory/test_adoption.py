import pytest

from hawkins_core.db import Database
from hawkins_core.errors import Conflict
from hawkins_core.settings import Settings
from tests.support.memory import contents
from vecna.hive import Hive, view_of


@pytest.fixture
def adopted(mariadb_server, empty_mariadb, clock):
    mariadb_server.load_predecessor(empty_mariadb)
    clock.now = clock.now.replace(2026, 12, 25, 17)
    with Database(Settings.load()) as database:
        database.migrate()
        with Hive(database, clock=clock) as hive:
            yield hive


def test_every_row_is_kept_and_found(adopted):
    assert len(list(adopted.export())) == 31
    oldest = adopted.fragment("85AA8887-4b8b-4831-bcb6-4c5e3b9947cf")
    assert oldest.to_json()["createdAt"] == "2025-11-20T16:32:33.000Z"
    for memory in (adopted, adopted.as_agent("newcomer")):
        recalled = memory.recall("NGINX-config", ticket="eng-42")
        assert [fragment.fragment_id[:4] for fragment in recalled] == (
            ["85aa", "3d68", "9c19", "0fff", "6b2a", "e6c9", "42fe", "25c9"]
        )
        assert contents(memory.search("S3")) == ["The db backup goes to S3 every night."]


def test_adoption_goes_on_after_a_kill(adopted, mariadb_server, empty_mariadb):
    before = adopted.recall("nginx-config")
    mariadb_server.sql("DELETE FROM vecna_changes WHERE number > 10", empty_mariadb)
    mariadb_server.sql("DELETE FROM vecna_shelves WHERE number > 20", empty_mariadb)
    mariadb_server.sql("UPDATE hawkins_schema_version SET version_num = '0002'", empty_mariadb)
    view_of(adopted).database.migrate()
    assert adopted.recall("nginx-config") == before


def test_an_old_version_without_links_cannot_be_evolved(adopted):
    with pytest.raises(Conflict, match="Recall its topic"):
        adopted.evolve("ffd7cdad-d72d-4b51-b8aa-eef85001d9c5", content="v4")


def test_forgetting_reaches_the_predecessors_backup(adopted, mariadb_server, empty_mariadb):
    adopted.forget("2f4b3f04-d625-416b-b14a-b6ca60a9f8f5")
    left = mariadb_server.sql("SELECT content FROM vecna_hive_predecessor_backup", empty_mariadb)
    assert len(left) == 30
    assert "S3" not in repr(left)


@pytest.mark.parametrize("mode", ["", "STRICT_ALL_TABLES"])
def test_an_old_process_cannot_write(adopted, mariadb_server, empty_mariadb, mode):
    insert = "INSERT INTO vecna_hive (fragment_id, topic, content, source_agent) VALUES (1, 2, 3, 4)"
    with pytest.raises(Exception, match=r"ck_hive_state|default value"):
        mariadb_server.sql(f"SET STATEMENT sql_mode = '{mode}' FOR {insert}", empty_mariadb)
