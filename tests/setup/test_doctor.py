import json

import pytest

from hawkins.runtime import Runtime
from tests.support.fake_linear import FakeLinear
from tests.support.processes import run
from tests.support.serving import serving

pytestmark = pytest.mark.slow


def doctor(status=0, **env):
    report = json.loads(run("hawkins", "doctor", "--json", status=status, env=env).stdout)
    assert report["ok"] is (status == 0)
    assert all(check["fix"] for check in report["checks"] if check["status"] in ("warn", "fail"))
    return {check["name"]: check for check in report["checks"]}


def test_a_new_home_is_healthy_and_stays_empty(home):
    assert str(home / "hawkins.db") in doctor()["database"]["detail"]
    assert not home.exists()


def test_it_names_the_database_in_use(database):
    checks = doctor()
    assert database.name in checks["database"]["detail"]
    assert [checks[name]["status"] for name in ("schema", "outbox", "linear")] == ["ok", "ok", "skip"]


def test_a_database_that_is_down():
    checks = doctor(1, MARIADB_URL="mariadb://me:hunter2@127.0.0.1:1/hawkins")
    assert "server is running" in checks["database"]["fix"]
    assert "hunter2" not in str(checks)


def test_a_schema_that_is_behind(empty_mariadb):
    assert "hawkins setup" in doctor(1)["schema"]["fix"]


def test_an_old_dump_loaded_over_an_upgraded_database(mariadb_server, empty_mariadb):
    run("hawkins", "setup")
    mariadb_server.load_predecessor(empty_mariadb)
    assert "vecna_hive" in doctor(1)["schema"]["detail"]


def test_tls_that_is_required_and_absent_and_commits_that_are_not_synced(own_mariadb):
    assert doctor(1, MARIADB_SSL="required")["tls"]["status"] == "fail"
    own_mariadb.sql("SET GLOBAL innodb_flush_log_at_trx_commit = 2")
    assert doctor()["durability"]["status"] == "warn"


def test_linear():
    with FakeLinear() as linear:
        assert doctor(**linear.env)["linear"]["status"] == "ok"
        assert "NOPE" in str(doctor(1, **linear.env | {"LINEAR_TEAM": "NOPE"})["linear"])
    assert doctor(1, **linear.env)["linear"]["status"] == "fail"


def test_the_server():
    with Runtime.open() as hawkins, serving(hawkins) as server:
        assert doctor(VECNA_URL=server.url, VECNA_AUTH_TOKEN=server.token)["server"]["status"] == "ok"
        refused = doctor(1, VECNA_URL=server.url, VECNA_AUTH_TOKEN="wrong")["server"]
        assert (refused["status"], refused["fix"]) == ("fail", "Check VECNA_AUTH_TOKEN.")
    assert "vecna serve" in doctor(1, VECNA_URL=server.url, VECNA_AUTH_TOKEN="any")["server"]["fix"]


def test_a_model_that_is_absent_is_a_warning_and_doctor_downloads_nothing(home, tmp_path):
    Runtime.open().close()
    hub = {"VECNA_EMBEDDER": "Xenova/all-MiniLM-L6-v2", "HF_HOME": str(tmp_path / "hub")}
    assert "not downloaded" in doctor(**hub)["search"]["detail"]
    assert not list((tmp_path / "hub").glob("**/*.onnx"))
    assert "no folder" in doctor(VECNA_EMBEDDER=str(tmp_path / "absent"))["search"]["detail"]


def test_the_connectors_pure_python_build_is_refused():
    pytest.importorskip("mariadb")
    env = {
        "MARIADB_URL": "mariadb://127.0.0.1:1/x",
        "MARIADB_DRIVER": "connector",
        "MARIADB_PYTHON_CONNECTOR": "python",
    }
    assert "pure Python build" in run("hawkins", "doctor", env=env, status=2).stderr
