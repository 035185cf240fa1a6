import pytest

from hawkins.runtime import Runtime
from tests.support.serving import bearer, serving


@pytest.fixture
def hawkins():
    """On SQLite. A test for which the engine matters asks for `engine` first."""
    with Runtime.open() as opened:
        yield opened


@pytest.fixture
def served(hawkins):
    with serving(hawkins) as running:
        yield running


@pytest.fixture
def http(served):
    return served.http


@pytest.fixture
def as_agent(hawkins):
    """The headers of a new token."""
    return lambda name, **options: bearer(hawkins.tokens.create(name, **options)[0])
