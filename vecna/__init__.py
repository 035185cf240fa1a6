"""Memory that agents share: `Hive` works on the database, and `Client` does the same through the server."""

from typing import TYPE_CHECKING

from hawkins_core.lazy import exports

if TYPE_CHECKING:
    from vecna.client import Client
    from vecna.files.documents import index_path
    from vecna.files.jsonl import import_file
    from vecna.fragment import Fragment
    from vecna.hive import Hive
    from vecna.results import Connected, Evolved, Forgotten

__all__ = ["Client", "Connected", "Evolved", "Forgotten", "Fragment", "Hive", "import_file", "index_path"]

__getattr__ = exports(
    __name__,
    {
        "Client": "vecna.client",
        "Connected": "vecna.results",
        "Evolved": "vecna.results",
        "Forgotten": "vecna.results",
        "Fragment": "vecna.fragment",
        "Hive": "vecna.hive",
        "import_file": "vecna.files.jsonl",
        "index_path": "vecna.files.documents",
    },
)
