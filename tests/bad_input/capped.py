"""Options that give a process too little memory to hold what the tests send it."""

import resource

CAP = 512 * 2**20


def _cap():
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))


def capped(**env):
    # OpenBLAS reserves memory for each core, which would make the cap depend on the machine.
    return {"preexec_fn": _cap, "env": {"OPENBLAS_NUM_THREADS": "1", **env}}


def larger_than_memory(path):
    """One line of NULs, which takes no room on disk."""
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.truncate(2 * CAP)
    return path
