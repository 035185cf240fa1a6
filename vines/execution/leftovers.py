"""Finding and ending what the steps of a dead holder left running on this host."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from hawkins_core.settings import Settings
from vines.execution.processes import GRACE_SECONDS, end_groups
from vines.plans.definition import idempotency_key

MARK = "HAWKINS_IDEMPOTENCY_KEY"
_NOTE = "process"


def scratch_folder(settings: Settings, run_id: str) -> Path:
    """Holds a folder for each attempt that is under way."""
    return settings.hawkins_home / "steps" / run_id


def note_process(folder: Path, pid: int) -> None:
    with suppress(OSError, psutil.Error):
        (folder / _NOTE).write_text(f"{pid} {psutil.Process(pid).create_time()}")


def end_leftovers(settings: Settings, run_id: str, step_ids: Iterable[str]) -> None:
    """The note finds a step that cleared its environment. The mark finds one that was never noted."""
    folder = scratch_folder(settings, run_id)
    groups = marked_groups({idempotency_key(run_id, step_id) for step_id in step_ids})
    for note in folder.glob(f"*/{_NOTE}"):
        with suppress(OSError, ValueError, psutil.Error):
            pid, created = note.read_text().split()
            if psutil.Process(int(pid)).create_time() == float(created):  # else the number was used again
                groups.add(int(pid))
    end_groups(groups - {os.getpgrp()}, GRACE_SECONDS)
    shutil.rmtree(folder, ignore_errors=True)


def marked_groups(keys: set[str]) -> set[int]:
    """The groups of the processes that descend from these steps, even those that left the step's group."""
    groups = set()
    for pid in psutil.pids() if keys else ():
        with suppress(OSError, psutil.Error):
            if psutil.Process(pid).environ().get(MARK) in keys:
                groups.add(os.getpgid(pid))
    return groups - {os.getpgrp()}
