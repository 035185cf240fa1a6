"""Each MARIADB_SSL mode against each kind of server, with both drivers."""

import pytest
import trustme

from hawkins_core.db import Database, diagnosis
from hawkins_core.errors import DatabaseError, SettingsError
from hawkins_core.settings import Settings
from hawkins_core.settings.database import Address
from tests.support.mariadb import scratch_server


@pytest.fixture(scope="module")
def authorities(tmp_path_factory):
    """CA files, and the one certificate that the server shows, which `trusted` signed."""
    folder = tmp_path_factory.mktemp("tls")
    trusted = trustme.CA(key_type=trustme.KeyType.RSA)
    trusted.cert_pem.write_to_path(folder / "trusted.pem")
    trustme.CA().cert_pem.write_to_path(folder / "untrusted.pem")
    issued = trusted.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    issued.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    issued.private_key_pem.write_to_path(folder / "key.pem")
    return folder


@pytest.fixture(scope="module")
def servers(authorities):
    certificate = [f"--ssl-cert={authorities / 'cert.pem'}", f"--ssl-key={authorities / 'key.pem'}"]
    second_name = "--bind-address=127.0.0.1,127.0.0.2"
    with scratch_server("--skip-ssl") as plain, scratch_server(*certificate, second_name) as encrypting:
        for server in (plain, encrypting):
            server.sql("CREATE DATABASE hawkins")
        yield {"none": plain, "trusted": encrypting, "untrusted": encrypting}


@pytest.fixture(params=["pymysql", "connector"], autouse=True)
def driver(request, monkeypatch):
    if request.param == "connector":
        pytest.importorskip("mariadb")
    monkeypatch.setenv("MARIADB_DRIVER", request.param)
    return request.param


def outcome(url, **settings):
    with Database(Settings.load(mariadb_url=url, **settings)) as database:
        try:
            return "tls" if database.read(diagnosis.facts).cipher else "plaintext"
        except DatabaseError as error:
            return str(error)


NO_TLS, UNVERIFIED = "offers no TLS", "MARIADB_SSL_CA"


@pytest.mark.parametrize(
    ("mode", "certificate", "on_loopback", "elsewhere"),
    [
        ("disabled", "none", "plaintext", "plaintext"),
        ("disabled", "trusted", "plaintext", "plaintext"),
        ("disabled", "untrusted", "plaintext", "plaintext"),
        ("preferred", "none", "plaintext", NO_TLS),
        ("preferred", "trusted", "tls", "tls"),
        ("preferred", "untrusted", "plaintext", UNVERIFIED),
        ("required", "none", NO_TLS, NO_TLS),
        ("required", "trusted", "tls", "tls"),
        ("required", "untrusted", UNVERIFIED, UNVERIFIED),
        ("insecure", "none", NO_TLS, NO_TLS),
        ("insecure", "trusted", "tls", "tls"),
        ("insecure", "untrusted", "tls", "tls"),
    ],
)
def test_modes(servers, authorities, monkeypatch, mode, certificate, on_loopback, elsewhere):
    url = servers[certificate].url("hawkins")
    trust = {} if certificate == "none" else {"mariadb_ssl_ca": authorities / f"{certificate}.pem"}
    assert on_loopback in outcome(url, mariadb_ssl=mode, **trust)
    monkeypatch.setattr(Address, "is_local", False)  # tests stay on loopback, so treat it as remote
    assert elsewhere in outcome(url, mariadb_ssl=mode, **trust)


def test_a_private_ca_is_not_trusted_unless_named(servers):
    assert UNVERIFIED in outcome(servers["trusted"].url("hawkins"), mariadb_ssl="required")


def test_a_certificate_for_another_name_is_refused(servers, authorities):
    url = servers["trusted"].url("hawkins").replace("127.0.0.1", "127.0.0.2")
    assert UNVERIFIED in outcome(url, mariadb_ssl="required", mariadb_ssl_ca=authorities / "trusted.pem")


def test_localhost_means_the_port_in_the_url(servers):
    assert outcome(servers["none"].url("hawkins").replace("127.0.0.1", "localhost")) == "plaintext"


def test_insecure_warns(servers, caplog):
    outcome(servers["untrusted"].url("hawkins"), mariadb_ssl="insecure")
    assert "not verified" in caplog.text


def test_a_socket_needs_no_tls(servers):
    assert outcome(f"mariadb://root@localhost/hawkins?unix_socket={servers['none'].socket}") == "plaintext"


def test_an_unreadable_ca_file_is_named(servers, tmp_path):
    with pytest.raises(SettingsError, match=r"MARIADB_SSL_CA.*absent\.pem"):
        outcome(servers["trusted"].url("hawkins"), mariadb_ssl_ca=tmp_path / "absent.pem")


@pytest.mark.parametrize(
    ("host", "local"),
    [("localhost", True), ("127.0.0.2", True), ("[::1]", True), ("127.0.0.1.example", False), ("db", False)],
)
def test_what_counts_as_this_machine(host, local):
    assert Address.parse(f"mariadb://{host}/hawkins").is_local is local
