"""Errors that the code inside a run may want to catch."""

from hawkins_core.errors import Conflict


class RunBusy(Conflict):
    """Another process is working on the run."""

    code = "run_busy"


class RunStopped(Conflict):
    """This process may not go on: the code is `cancelled`, `lease_lost` or `outcome_unknown`."""

    code = "lease_lost"
