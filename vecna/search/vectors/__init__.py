"""Embeddings: stored in the database with their model, and scanned from a copy in memory."""
