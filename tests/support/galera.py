"""Three Galera nodes behind HAProxy on loopback, configured by the blocks of docs/galera.md."""

import configparser
import csv
import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pymysql

from tests.support.mariadb import ScratchServer, Server, program, scratch_folder, unavailable
from tests.support.processes import free_port, wait_until

_MANUAL = Path(__file__).parents[2] / "docs" / "galera.md"
_NAMES = ("db1", "db2", "db3")
_PACKAGES = {
    "mariadbd": "mariadb-server",
    "mariadb": "mariadb-client",
    "haproxy": "haproxy",
    "rsync": "rsync",
    "lsof": "lsof",
}


def _block(language):
    [text] = re.findall(rf"^```{language}\n(.*?)^```", _MANUAL.read_text(encoding="utf-8"), re.M | re.S)
    return text


def _node_settings():
    parser = configparser.ConfigParser()
    parser.read_string(_block("ini"))
    return dict(parser["mariadbd"])


def missing_packages():
    missing = [package for name, package in _PACKAGES.items() if not program(name)]
    return missing + ([] if Path(_node_settings()["wsrep_provider"]).exists() else ["galera-4"])


class Node(ScratchServer):
    def __init__(self, folder, address, peers):
        folder.mkdir()
        # As root, the rsync daemon that receives a state transfer would run as nobody, and could not write.
        account = "mysql" if os.geteuid() == 0 else None
        if account:
            shutil.chown(folder, account)
        self.name = folder.name
        provider = f"gmcast.listen_addr=tcp://{address};ist.recv_addr=127.0.0.1:{free_port()};gcache.size=32M"
        settings = _node_settings() | {
            "bind_address": "127.0.0.1",
            "wsrep_node_address": address,
            "wsrep_cluster_address": f"gcomm://{','.join(peers)}",
            "wsrep_sst_receive_address": f"127.0.0.1:{free_port()}",
            "wsrep_provider_options": provider,
        }
        super().__init__(folder, [f"--{name}={value}" for name, value in settings.items()], account)

    def _answers(self):
        if not super()._answers():
            return False
        return self.sql("SHOW STATUS LIKE 'wsrep_local_state_comment'")[0][1] == "Synced"

    def rejoin(self):
        """Start after a kill as the systemd unit does: from the last position that InnoDB holds."""
        subprocess.run(self._argv("--wsrep-recover"), check=True, capture_output=True)
        position = re.findall(r"Recovered position: (\S+)", self.log.read_text(errors="replace"))[-1]
        self.start(f"--wsrep-start-position={position}")


class Galera(Server):
    """The cluster as its clients see it: through the proxy."""

    def __init__(self, folder, stack):
        super().__init__("127.0.0.1", free_port(), "root")
        self._statistics = folder / "haproxy.sock"
        addresses = [f"127.0.0.1:{free_port()}" for _ in _NAMES]
        self.nodes = {}
        for name, address in zip(_NAMES, addresses, strict=True):
            node = self.nodes[name] = Node(folder / name, address, addresses)
            stack.callback(node.kill)
            node.start(*(["--wsrep-new-cluster"] if name == _NAMES[0] else []))
        # The anonymous accounts of a fresh installation would be matched before the proxy's.
        node.sql("DELETE FROM mysql.global_priv WHERE user = ''; FLUSH PRIVILEGES;" + _block("sql"))
        proxy = subprocess.Popen([program("haproxy"), "-q", "-db", "-f", self._configure_proxy(folder)])
        stack.callback(proxy.wait)
        stack.callback(proxy.kill)
        wait_until(self._statistics.exists)
        self.wait_until_whole()

    def _configure_proxy(self, folder):
        check = folder / "galera-synced"
        check.write_text(_block("sh"))
        check.chmod(0o755)
        places = {f"{name}:3306": f"127.0.0.1:{node.port}" for name, node in self.nodes.items()}
        places |= {"bind :3306": f"bind 127.0.0.1:{self.port}", "/usr/local/bin/galera-synced": str(check)}
        places |= {"/run/haproxy/admin.sock": str(self._statistics)}
        text = _block("haproxy")
        for documented, ours in places.items():
            assert documented in text, f"{_MANUAL} no longer says {documented}"
            text = text.replace(documented, ours)
        (folder / "haproxy.cfg").write_text(text)
        return folder / "haproxy.cfg"

    def _proxy_view(self):
        with socket.socket(socket.AF_UNIX) as channel:
            channel.connect(str(self._statistics))
            channel.sendall(b"show stat\n")
            with channel.makefile() as reply:
                return {row["svname"]: row for row in csv.DictReader(reply) if row["svname"] in self.nodes}

    def nodes_with_sessions(self):
        return {name for name, row in self._proxy_view().items() if int(row["scur"])}

    def is_up(self, node):
        """Whether the proxy would use it."""
        return self._proxy_view()[node.name]["status"].startswith("UP")

    def wait_until_whole(self):
        def passes(row):
            return row["status"] == "UP" and row["check_status"].endswith("PROCOK")

        wait_until(lambda: all(map(passes, self._proxy_view().values())), timeout=120)

    def writer(self):
        """The node to which the proxy sends a new connection, once there is one."""

        def port():
            try:
                return self.sql("SELECT @@port")[0][0]
            except pymysql.OperationalError:
                return None

        chosen = wait_until(port, timeout=120)
        return next(node for node in self.nodes.values() if node.port == chosen)


@contextmanager
def galera_cluster(*, logs=None):
    """The nodes' logs are left in the folder `logs`, if there is one."""
    if missing := missing_packages():
        unavailable(f"this test starts a Galera cluster: install {' '.join(missing)}")
    with scratch_folder() as folder, ExitStack() as stack:
        Path(folder).chmod(0o711)
        try:
            yield Galera(Path(folder), stack)
        finally:
            for log in Path(folder).glob("*/log.err") if logs else ():
                shutil.copy(log, logs / f"{log.parent.name}.log")
