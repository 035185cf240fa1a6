"""Fragments in the database. These functions take a connection; `Hive` supplies it and the caller."""
