"""Real MariaDB servers for tests: a given one, a scratch `mariadbd`, or a container."""

import getpass
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pymysql
import pytest

from hawkins_core.settings.database import Address
from tests.support.processes import free_port, wait_until

PREDECESSOR_DUMP = Path(__file__).parents[1] / "data" / "predecessor.sql"
SEARCH_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])


def program(name):
    """Its path, or None. To test another build of MariaDB, put its folder first on the PATH."""
    return shutil.which(name, path=SEARCH_PATH)


def unavailable(reason):
    """Skip, unless HAWKINS_TEST_REQUIRE_ALL says that this machine must have everything."""
    (pytest.fail if os.environ.get("HAWKINS_TEST_REQUIRE_ALL") else pytest.skip)(reason)


class Server:
    """A server, with an account that may create databases."""

    def __init__(self, host, port, user, password=""):
        self.host, self.port, self.user, self.password = host, port, user, password

    def sql(self, statements, database=None):
        """Run statements as the administrator, and return the rows of the last."""
        with (
            pymysql.connect(
                host=self.host,
                port=self.port,
                user=self.user,
                password=self.password,
                database=database,
                autocommit=True,
                ssl_disabled=True,
                client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS,
            ) as connection,
            connection.cursor() as cursor,
        ):
            cursor.execute(statements)
            rows = cursor.fetchall()
            while cursor.nextset():
                rows = cursor.fetchall()
            return list(rows)

    def url(self, database):
        return (
            f"mariadb://{quote(self.user)}:{quote(self.password, safe='')}@{self.host}:{self.port}/{database}"
        )

    def create_database(self):
        """The name of a new, empty database."""
        name = f"hawkins_test_{uuid.uuid4().hex[:12]}"
        self.sql(f"CREATE DATABASE {name}")
        return name

    def drop_database(self, name):
        self.sql(f"SET lock_wait_timeout = 20; DROP DATABASE {name}")

    def load_predecessor(self, database):
        self.sql(PREDECESSOR_DUMP.read_text(encoding="utf-8"), database)


class ScratchServer(Server):
    """A `mariadbd` of our own on loopback, which a test may kill, freeze and start again."""

    def __init__(self, folder, options, account=None):
        super().__init__("127.0.0.1", free_port(), "root")
        self.socket, self.log = folder / "socket", folder / "log.err"
        self.process = None
        self._common = ["--no-defaults", f"--datadir={folder / 'data'}", f"--tmpdir={folder}"]
        self._common += ["--innodb-log-file-size=16M", f"--user={account or getpass.getuser()}"]
        self._options = [f"--log-error={self.log}", "--innodb-snapshot-isolation=ON", *options]
        install = program("mariadb-install-db")
        subprocess.run(
            [install, *self._common, "--auth-root-authentication-method=normal", "--skip-test-db"],
            check=True,
            capture_output=True,
        )

    def _argv(self, *extra):
        listen = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.socket}"]
        return [program("mariadbd"), *self._common, *listen, *self._options, *extra]

    def start(self, *extra):
        self.process = subprocess.Popen(
            self._argv(*extra), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        wait_until(self._answers, timeout=120)

    def _answers(self):
        assert self.process.poll() is None, "mariadbd ended as it started"
        try:
            return self.sql("SELECT 1")
        except pymysql.OperationalError:
            return False

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    @contextmanager
    def frozen(self):
        """The server accepts connections and answers nothing."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


def scratch_folder(*, on_disk=False):
    """In memory, where there is room, unless `on_disk`."""
    memory = Path("/dev/shm")
    roomy = not on_disk and memory.is_dir() and shutil.disk_usage(memory).free > 2**31
    return tempfile.TemporaryDirectory(prefix="mariadb-", dir=memory if roomy else None)


@contextmanager
def scratch_server(*options, on_disk=False):
    """A running scratch server."""
    if not program("mariadbd"):
        unavailable("this test starts its own MariaDB server: install mariadb-server")
    with scratch_folder(on_disk=on_disk) as folder:
        server = ScratchServer(Path(folder), options)
        try:
            server.start()
            yield server
        finally:
            server.kill()


@contextmanager
def any_server():
    if url := os.environ.get("HAWKINS_TEST_MARIADB_URL"):
        address = Address.parse(url)
        yield Server(address.host, address.port, address.user, address.password or "")
    elif program("mariadbd"):
        # A zone far from UTC, so that a time that depends on it fails a test.
        with scratch_server("--default-time-zone=+09:30", "--max-connections=500") as server:
            yield server
    elif shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0:
        from testcontainers.mysql import MySqlContainer

        with MySqlContainer("mariadb:10.11", root_password="test-only") as container:
            port = int(container.get_exposed_port(3306))
            yield Server(container.get_container_host_ip(), port, "root", "test-only")
    else:
        unavailable("no MariaDB: set HAWKINS_TEST_MARIADB_URL, install mariadb-server, or start Docker")
