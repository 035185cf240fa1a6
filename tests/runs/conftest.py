import pytest

from tests.support.runs import open_gate
from vines import Ledger


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The current folder, where steps run. Steps that outlive a test find the gate open, and end."""
    (path := tmp_path / "work").mkdir()
    monkeypatch.chdir(path)
    yield path
    open_gate()


@pytest.fixture
def ledger(engine):
    with Ledger.open() as opened:
        yield opened


@pytest.fixture
def local():
    """A ledger on SQLite alone, for what does not depend on the engine."""
    with Ledger.open() as opened:
        yield opened
