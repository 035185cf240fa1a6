"""Memory over HTTP. Nothing here loads SQLAlchemy."""

from vecna.client.methods import Client

__all__ = ["Client"]
