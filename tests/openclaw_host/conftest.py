"""One real OpenClaw gateway, offline and on loopback, with a scripted model. See `make test-openclaw`."""

import os
from pathlib import Path

import pytest

from tests.support.conversations import chat_model
from tests.support.openclaw import Host

if not os.environ.get("HAWKINS_TEST_OPENCLAW"):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """OpenClaw with a plugin of the predecessor's id, and then `hawkins setup`."""
    with chat_model() as model:
        host = Host(Path(os.environ["HAWKINS_TEST_OPENCLAW"]), tmp_path_factory.mktemp("openclaw"), model)
        host.install_predecessor()
        host.run("hawkins", "setup")
        yield host


@pytest.fixture(scope="session")
def host(installed):
    with installed.gateway():
        yield installed
