import pytest

from hawkins.runtime import Runtime


@pytest.fixture
def hawkins(engine):
    with Runtime.open() as opened:
        yield opened


@pytest.fixture
def advise(hawkins):
    """Stores advice on the topic `deploys`, and gives its id."""

    def store(content, **options):
        options = {"topic": "deploys", "source_agent": "ops", "kind": "procedure"} | options
        return hawkins.hive.connect(content=content, **options).fragment.fragment_id

    return store


@pytest.fixture
def tally(hawkins):
    def count(fragment_id):
        record = hawkins.learning.record(fragment_id)
        return record.helped, record.failed

    return count
