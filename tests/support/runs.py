"""Building plans, and watching them."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from hawkins_core.db import now
from hawkins_core.db.tables.runs import ledger as ledger_table
from tests.support.processes import wait_until
from vines.ledger import journal_of

GATE = "while [ ! -e go ]; do sleep 0.02; done"
"""A shell line that lasts until the test calls `open_gate`."""


def open_gate():
    Path("go").touch()


def plan(*steps, **keys):
    return {"objective": "Test", "steps": list(steps), **keys}


def sh(step_id, line="true", **keys):
    """A step that notes each of its starts in the file `log`."""
    return {"id": step_id, "run": f"echo {step_id} >> log; {line}", **keys}


def gated(step_id, **keys):
    """A step that also notes its process in `pids`, and lasts until the gate opens."""
    return sh(step_id, f"echo $$ >> pids; {GATE}", **keys)


def lines(name="log"):
    return Path(name).read_text().splitlines() if Path(name).exists() else []


def started(count=1):
    """The process of the `count`th gated attempt, once there is one."""
    return int(wait_until(lambda: lines("pids")[count - 1 :], timeout=90)[0])


def write_plan(*steps, **keys):
    Path("plan.json").write_text(json.dumps(plan(*steps, **keys)))
    return "plan.json"


def carry_out(ledger, *steps, **keys):
    return ledger.show(ledger.execute(ledger.submit(plan(*steps, **keys)).id).id)


def states(detail):
    return {step.id: step.state for step in detail.steps}


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def in_background(function, *arguments, **options):
    """Call a function that takes `stop` in a thread, and give its future. Leaving the block stops it."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(function, *arguments, stop=stop, **options)
        try:
            yield future
        finally:
            stop.set()
        future.result()


def age(ledger, run_id, seconds):
    """Make it look as if the run was last touched that long ago."""

    def rewind(connection):
        this = ledger_table.update().where(ledger_table.c.orchestration_id == run_id)
        connection.execute(this.values(updated_at=now(-seconds)))
        for column in ledger_table.c["due_at", "lease_expires_at"]:
            connection.execute(this.where(column.is_not(None)).values({column: now(-seconds)}))

    journal_of(ledger).database.write(rewind)
