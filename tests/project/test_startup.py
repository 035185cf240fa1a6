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
