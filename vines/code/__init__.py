"""Runs whose steps are Python functions."""
