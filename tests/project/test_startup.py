import pytest

from hawkins_core.version import VERSION
from tests.support.processes import run


@pytest.mark.parametrize("command", ["hawkins", "vines", "vecna", "linear-ticket"])
@pytest.mark.parametrize(("flag", "shown"), [("--help", "Usage"), ("--version", VERSION)])
def test_help_and_version_import_nothing_heavy(command, flag, shown, home):
    done = run(command, flag, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert shown in done.stdout
    assert "typer" in imported
    assert not imported & {"sqlalchemy", "numpy", "httpx", "pydantic"}
    assert not home.exists()


@pytest.mark.parametrize("command", ["hawkins", "vines", "vecna", "linear-ticket"])
def test_help_cuts_no_summary_on_a_narrow_terminal(command):
    verbs = run(command, "--help", env={"COLUMNS": "60"}).stdout.partition("Commands:")[2]
    assert verbs
    assert "..." not in verbs


def test_help_starts_with_what_a_new_user_does_first():
    assert run("hawkins", "--help").stdout.partition("Commands:")[2].split()[0] == "setup"
