from datetime import timedelta

import pytest

from hawkins_core.clock import utc_now
from hawkins_core.db import Database
from hawkins_core.settings import Settings
from vecna import Hive


@pytest.fixture
def open_hive():
    """Opens the test's database anew, as a restarted process would, with other settings or days later."""
    opened = []

    def open_(days_later=0, **settings):
        opened.append(database := Database.open(settings=Settings.load(**settings)))
        opened.append(hive := Hive(database, clock=lambda: utc_now() + timedelta(days=days_later)))
        return hive

    yield open_
    for each in reversed(opened):
        each.close()


@pytest.fixture
def hive(engine, open_hive):
    return open_hive()
