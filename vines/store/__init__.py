"""Runs in the database: every change goes through `journal`, with its run locked."""
