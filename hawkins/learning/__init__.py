"""The learning loop: runs are briefed from memory, and their outcomes and lessons go back into it."""
