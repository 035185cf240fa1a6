"""Doing the steps of plans, as child processes."""
