"""Run this twice. The first time it is killed between two steps; the second time it does not draft again."""

import os
import signal

from vines import Ledger

drafted_now = False


def draft() -> str:
    global drafted_now
    drafted_now = True
    print("drafting", flush=True)
    return "Notes for 1.4"


with Ledger.open() as ledger, ledger.run("Ship 1.4", key="example-ship-1.4") as run:
    notes = run.step("draft", draft)
    if drafted_now:
        os.kill(os.getpid(), signal.SIGKILL)
    run.step("publish", lambda: print(f"publishing: {notes}"))
