"""Short ways to fill memory and to look at it."""

import threading
from concurrent.futures import ThreadPoolExecutor

from hawkins_core.db.diagnosis import declared_tables
from hawkins_core.errors import HawkinsError

MADE_UP_TOKEN = "ghp_" + "a1B2c3D4e5" * 4


def store(memory, content, **options):
    return memory.connect(**{"topic": "ops", "content": content, "source_agent": "ops"} | options).fragment


def record(content, **fields):
    return {"topic": "ops", "content": content, "sourceAgent": "ops"} | fields


def contents(fragments):
    return [fragment.content for fragment in fragments]


def outcome(action, *arguments, **options):
    """What a caller gets: the result, or the error's body."""
    try:
        return action(*arguments, **options)
    except HawkinsError as error:
        return error.to_json()


def at_once(count, action):
    """The outcomes of `action(0)` to `action(count - 1)`, started together."""
    barrier = threading.Barrier(count)

    def run(place):
        barrier.wait()
        return outcome(action, place)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def every_row(database):
    tables = declared_tables().tables.values()
    return repr(database.read(lambda connection: [connection.execute(t.select()).all() for t in tables]))


def files_holding(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
