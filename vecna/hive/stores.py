"""The databases that hold memory, each with its search index."""

import threading
from typing import TYPE_CHECKING

from hawkins_core.clock import Clock
from hawkins_core.db import Database
from hawkins_core.errors import SettingsError

if TYPE_CHECKING:
    from vecna.search.embedders import Embedder
    from vecna.search.engine import Search


class Store:
    def __init__(self, database: Database, embedder: "Embedder | None", clock: Clock) -> None:
        self.database = database
        self._embedder, self._clock = embedder, clock
        self._index: Search | None = None
        self._making = threading.Lock()

    @property
    def index(self) -> "Search":
        """Made at first use, so that a recall loads nothing of search."""
        with self._making:
            if self._index is None:
                from vecna.search.engine import Search

                self._index = Search(self.database, embedder=self._embedder, clock=self._clock)
            return self._index

    def scrub(self) -> bool:
        """Clear what was erased out of the index's files and SQLite's log."""
        self.index.purge()
        return self.database.scrub()

    def close_index(self) -> None:
        if self._index:
            self._index.close()


def open_stores(database: Database, embedder: "Embedder | None", clock: Clock) -> list[Store]:
    """The main one, then the sensitive agents' if they have their own."""
    stores = [Store(database, embedder, clock)]
    if url := database.settings.vecna_sensitive_url:
        sensitive = Database.open(url, settings=database.settings)
        if sensitive.name == database.name:
            sensitive.close()
            raise SettingsError("VECNA_SENSITIVE_URL names the main database. Name another, or unset it.")
        stores.append(Store(sensitive, embedder, clock))
    return stores
