import pytest

from tests.support.embedding import ConceptEmbedder
from vecna import Hive


@pytest.fixture
def hive(database):
    with Hive(database) as opened:
        yield opened


@pytest.fixture
def embedder():
    return ConceptEmbedder()


@pytest.fixture
def hybrid(database, embedder):
    with Hive(database, embedder=embedder) as opened:
        yield opened
