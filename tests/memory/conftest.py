from datetime import timedelta

import pytest

from hawkins_core.clock import utc_now
from vecna import Hive


class SetClock:
    def __init__(self):
        self.now = utc_now().replace(microsecond=0)

    def __call__(self):
        return self.now

    def advance(self, **length):
        self.now += timedelta(**length)


@pytest.fixture
def clock():
    return SetClock()


@pytest.fixture
def hive(database, clock):
    """On each engine."""
    with Hive(database, clock=clock) as opened:
        yield opened


@pytest.fixture
def embedded():
    """On SQLite alone, for what never reaches the database."""
    with Hive.open() as opened:
        yield opened
