"""Every operation, by name and by group."""

from hawkins.tools import admin, feedback, memory, runs, transcript

OFF_BY_DEFAULT = frozenset({"admin", "bridge"})
_GROUP_ORDER = ("vines", "vecna", "steps", "memory", "transcript", "admin", "bridge")
_DEFINED = [
    operation for module in (runs, memory, feedback, transcript, admin) for operation in module.OPERATIONS
]

OPERATIONS = {
    operation.name: operation
    for operation in sorted(_DEFINED, key=lambda operation: _GROUP_ORDER.index(operation.group))
}
GROUPS = {
    group: tuple(name for name, operation in OPERATIONS.items() if operation.group == group)
    for group in _GROUP_ORDER
}
