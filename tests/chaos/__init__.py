"""Workers and servers under load and faults, on loopback: `python -m tests.chaos --help`."""
