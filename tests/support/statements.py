"""Watching the statements that go to a real database."""

from contextlib import contextmanager
from unittest import mock

import sqlalchemy as sa


@contextmanager
def sent_statements():
    """Fills a list with each statement and its parameters, whether it is prepared or not."""
    sent, real_cursor = [], sa.pool.base._ConnectionFairy.cursor

    def watched(method):
        def send(statement, *parameters):
            given = parameters[0] if parameters else ()
            sent.append((statement, tuple(given) if isinstance(given, list) else given))
            return method(statement, *parameters)

        return send

    class Cursor:
        def __init__(self, real):
            self._real = real

        def __getattr__(self, name):
            found = getattr(self._real, name)
            return watched(found) if name in ("execute", "executemany") else found

    with mock.patch.object(sa.pool.base._ConnectionFairy, "cursor", lambda self: Cursor(real_cursor(self))):
        yield sent
