"""Tools for an agent's transcript."""

from hawkins.tools.operation import Operation

OPERATIONS: tuple[Operation, ...] = ()
