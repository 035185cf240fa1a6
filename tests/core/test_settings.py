import pytest

from hawkins_core.db import Database
from hawkins_core.errors import SettingsError
from hawkins_core.settings import Settings
from hawkins_core.settings.database import Address


@pytest.fixture
def config(home):
    home.mkdir()
    return home / "config.toml"


def test_the_environment_outranks_the_file_which_outranks_defaults(config, monkeypatch):
    config.write_text('vecna_port = 1\nlinear_team = "ENG"')
    monkeypatch.setenv("VECNA_PORT", "2")
    monkeypatch.setenv("LINEAR_TEAM", "")
    settings = Settings.load()
    assert (settings.vecna_port, settings.linear_team, settings.vecna_timeout_ms) == (2, "ENG", 10_000)


def test_a_file_saved_on_windows_reads_the_same(config):
    config.write_bytes(b'\xef\xbb\xbf\r\nLINEAR_TEAM = "ENG"\r\n\r\n')
    assert Settings.load().linear_team == "ENG"


@pytest.mark.parametrize(
    ("url", "expected"),
    [("mariadb://a:3306/db", ("me", "disabled")), ("mariadb://b/db", (None, "preferred"))],
)
def test_a_saved_user_and_tls_mode_apply_to_the_saved_url_alone(config, monkeypatch, url, expected):
    config.write_text('mariadb_url = "mariadb://a/db"\nmariadb_user = "me"\nmariadb_ssl = "disabled"')
    with Database(Settings.load(), url) as passed_in:
        assert (passed_in.settings.mariadb_user, passed_in.settings.mariadb_ssl) == expected
    monkeypatch.setenv("MARIADB_URL", url)
    settings = Settings.load()
    assert (settings.mariadb_user, settings.mariadb_ssl) == expected


@pytest.mark.parametrize(
    ("line", "variable"),
    [
        ('mariadb_password = "hunter2"', "MARIADB_PASSWORD"),
        ('mariadb_url = "mariadb://me:hunter2@host/db"', "MARIADB_PASSWORD"),
        ('linear_api_key = "hunter2"', "LINEAR_API_KEY"),
        ('VECNA_AUTH_TOKEN = "hunter2"', "VECNA_AUTH_TOKEN"),
        ('vecna_embedder_key = "hunter2"', "VECNA_EMBEDDER_KEY"),
        ('[mariadb]\npassword = "hunter2"', "MARIADB_PASSWORD"),
    ],
)
def test_a_secret_in_the_file_is_refused(config, line, variable):
    config.write_text(line)
    with pytest.raises(SettingsError, match=variable) as raised:
        Settings.load()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("vecna_prot = 1", "Did you mean vecna_port"),
        ('[mariadb]\nurl = "x"', "Did you mean mariadb_url"),
        ('vecna_port = "many"', r"vecna_port in .*config\.toml"),
        ("\nvecna_port 1", "line 2"),
    ],
)
def test_a_mistake_in_the_file_is_named(config, text, cause):
    config.write_text(text)
    with pytest.raises(SettingsError, match=cause):
        Settings.load()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MARIADB_SSL", "maybe"),
        ("MARIADB_URL", "mariadb://me:hunter2/x@host/db"),
        ("MARIADB_URL", "mariadb://me:hunter2@host"),
        ("MARIADB_URL", "mariadb://me:hunter2@host/db?ssl=true"),
        ("VECNA_URL", "hunter2"),
        ("VINES_LEASE_SECONDS", "nan"),
    ],
)
def test_a_bad_variable_is_named_and_not_repeated(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError, match=name) as raised:
        Settings.load()
    assert "hunter2" not in str(raised.value)


def test_secrets_are_known_and_never_shown(monkeypatch):
    monkeypatch.setenv("MARIADB_URL", "mariadb://me:p%40ss@host/db")
    monkeypatch.setenv("LINEAR_API_KEY", " k3y\n")
    settings = Settings.load()
    assert settings.secret_variables() == {"MARIADB_URL": "p@ss", "LINEAR_API_KEY": "k3y"}
    assert "k3y" not in repr(settings)
    assert "p%40ss" not in repr(settings)
    assert str(Address.parse(settings.mariadb_url)) == "mariadb://host:3306/db"
