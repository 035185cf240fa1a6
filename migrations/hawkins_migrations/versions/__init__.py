"""Revisions, named `NNNN_what.py`. Each can run again after a kill: MariaDB cannot undo DDL."""
