"""The manual's backup and restore, with a search index that is newer than the restored database."""

import sqlite3
import subprocess
from contextlib import closing

from vecna import Hive


def store(content):
    with Hive.open() as hive:
        hive.connect(topic="t", content=content, source_agent="a")
        return sorted(fragment.content for fragment in hive.search("note"))


def test_sqlite(home, tmp_path):
    with Hive.open(), closing(sqlite3.connect(home / "hawkins.db")) as live:
        store("first note")
        live.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
    assert store("lost note") == ["first note", "lost note"]
    for file in home.glob("hawkins.db*"):
        file.unlink()
    (tmp_path / "backup.db").rename(home / "hawkins.db")
    assert store("later note") == ["first note", "later note"]


def test_mariadb(own_mariadb):
    store("first note")
    dump = [
        "mariadb-dump",
        "--no-defaults",
        "-uroot",
        f"--socket={own_mariadb.socket}",
        "--single-transaction",
    ]
    backup = subprocess.run([*dump, "hawkins"], capture_output=True, check=True, encoding="utf-8").stdout
    assert store("lost note") == ["first note", "lost note"]
    own_mariadb.sql("DROP DATABASE hawkins; CREATE DATABASE hawkins")
    own_mariadb.sql(backup, "hawkins")
    assert store("later note") == ["first note", "later note"]
