"""The Alembic history of the shared schema. A released revision is never edited."""
