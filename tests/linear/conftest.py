import json
from pathlib import Path

import pytest

from tests.support.fake_linear import FakeLinear
from vines import Ledger


@pytest.fixture
def linear(monkeypatch):
    """A fake Linear with the team ENG, which the environment points at."""
    with FakeLinear() as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        # A loaded machine must not pass for an outage. Tests of the deadline shorten it.
        monkeypatch.setenv("LINEAR_TIMEOUT_SECONDS", "60")
        yield fake


@pytest.fixture
def linear_json():
    """Writes the predecessor's file, and returns its path."""

    def write(**fields):
        path = Path.home() / ".openclaw" / "linear.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(fields, indent=2))
        return path

    return write


@pytest.fixture
def ledger(linear, engine):
    with Ledger.open() as opened:
        yield opened


@pytest.fixture
def plan_file(tmp_path):
    """Writes a plan whose steps are the given shell commands, by id."""

    def write(objective="Ship it", *, steps, **options):
        path = tmp_path / "plan.json"
        listed = [{"id": id_, "run": command} for id_, command in steps.items()]
        path.write_text(json.dumps({"objective": objective, "steps": listed, **options}))
        return path

    return write
