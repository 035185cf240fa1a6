"""Keeping the keyword index's files current, beside other processes that do the same."""

import hashlib
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import tantivy

from hawkins_core.db import Database
from hawkins_core.errors import DatabaseError
from vecna.search import feed
from vecna.search.keywords import layout
from vecna.search.keywords.snapshot import Snapshot
from vecna.store import rows

T = TypeVar("T")

_CHANGES_A_COMMIT = 20_000
_ROWS_AT_ONCE = 500
_WRITER_BYTES = 64_000_000
_LOCK_SECONDS = 120
_QUICK_TO_REBUILD = 5_000


class KeywordIndex:
    def __init__(self, database: Database) -> None:
        self._database = database
        name = hashlib.sha256(database.name.encode(errors="replace")).hexdigest()[:16]
        self.folder = database.settings.hawkins_home / "index" / f"{name}-{layout.FORMAT}"
        self._snapshot: Snapshot | None = None
        self._updating = threading.Lock()

    def ask(self, question: Callable[[Snapshot], T]) -> T:
        """Answer from an index that holds every committed change. Damaged files are built again."""
        try:
            return question(self._current())
        except BaseException as error:
            if not is_damage(error):
                raise
        self.discard()
        try:
            return question(self._current())
        except BaseException as error:
            if not is_damage(error):
                raise
            raise self._unusable(error) from None

    def as_it_stands(self) -> Snapshot | None:
        """The latest snapshot at hand. This neither waits nor writes."""
        if self._snapshot is None and (self.folder / "meta.json").exists():
            index = tantivy.Index.open(str(self.folder))
            index.config_reader("manual")
            self._snapshot = Snapshot(index)
        return self._snapshot

    def advance(self, changes: int) -> bool:
        """Take in one batch of changes, and say whether there are more."""
        try:
            return self._advance(changes)[1]
        except BaseException as error:
            if not is_damage(error):
                raise
        self.ask(lambda snapshot: None)
        return False

    def purge(self) -> None:
        """Drop what was erased. Where rebuilding is quick, even the digests of its words go at once."""
        if self.folder.exists() and self.ask(lambda snapshot: snapshot.size) <= _QUICK_TO_REBUILD:
            self.discard()

    def discard(self) -> None:
        with self._updating, self._locked():
            self._remove()

    def close(self) -> None:
        self._snapshot = None

    def _current(self) -> Snapshot:
        snapshot = self._snapshot
        if snapshot and self._is_current(snapshot):
            return snapshot
        more = True
        while more or not snapshot:
            snapshot, more = self._advance(_CHANGES_A_COMMIT)
        return snapshot

    def _is_current(self, snapshot: Snapshot) -> bool:
        news = self._news(snapshot.position, 1)
        if news is None or news.numbers:
            return False
        snapshot.position = news.position
        return True

    def _news(self, position: feed.Position, limit: int) -> feed.News | None:
        return self._database.read(lambda connection: feed.read(connection, position, limit))

    def _advance(self, changes: int) -> tuple[Snapshot, bool]:
        with self._updating:
            if self._snapshot and self._is_current(self._snapshot):
                return self._snapshot, False
            with self._locked():
                while True:
                    index = self._open()
                    snapshot = Snapshot(index)
                    if news := self._news(snapshot.position, changes):
                        break
                    self._remove()
                if news.numbers:
                    self._write(index, news, snapshot)
                    snapshot = Snapshot(index)
            self._snapshot = snapshot
            return snapshot, news.more

    def _open(self) -> tantivy.Index:
        if (self.folder / "meta.json").exists():
            index = tantivy.Index.open(str(self.folder))
        else:
            self._remove()
            self.folder.mkdir(mode=0o700)
            index = tantivy.Index(layout.SCHEMA, str(self.folder))
        index.config_reader("manual")
        return index

    def _write(self, index: tantivy.Index, news: feed.News, before: Snapshot) -> None:
        writer = index.writer(_WRITER_BYTES, 1)
        try:
            for number in [layout.POSITION, *before.indexed_among(news.numbers)]:
                writer.delete_documents_by_query(tantivy.Query.term_query(layout.SCHEMA, "number", number))
            for start in range(0, len(news.numbers), _ROWS_AT_ONCE):
                self._add(writer, news.numbers[start : start + _ROWS_AT_ONCE])
            marker = tantivy.Document()
            marker.add_integer("number", layout.POSITION)
            marker.add_bytes("position", news.position.encode())
            marker.add_integer("newest", max(before.newest, *news.numbers))
            writer.add_document(marker)
            writer.commit()
        finally:
            writer.wait_merging_threads()  # which also gives up tantivy's own lock
        index.reload()

    def _add(self, writer: tantivy.IndexWriter, numbers: list[int]) -> None:
        for fragment in self._database.read(lambda connection: rows.by_numbers(connection, numbers)).values():
            if rows.state_of(fragment) == "live":
                for document in layout.documents(fragment):
                    writer.add_document(document)

    def _remove(self) -> None:
        self._snapshot = None
        if self.folder.is_dir():
            # First, so that a kill half-way leaves no index rather than part of one.
            (self.folder / "meta.json").unlink(missing_ok=True)
            shutil.rmtree(self.folder)
        self.folder.unlink(missing_ok=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        import filelock

        self._database.settings.home()
        lock = filelock.FileLock(f"{self.folder}.lock", timeout=_LOCK_SECONDS)
        try:
            self.folder.parent.mkdir(mode=0o700, exist_ok=True)
            lock.acquire(poll_interval=0.005)
        except OSError as error:
            raise self._unusable(error) from None
        try:
            yield
        finally:
            lock.release()

    def _unusable(self, error: BaseException) -> DatabaseError:
        return DatabaseError(
            f"cannot update the search index in {self.folder}: {error}. Check that the disk has room, that"
            " the folder is yours, and that no stopped process holds its lock.",
            code="index_unavailable",
        )


def is_damage(error: BaseException) -> bool:
    """tantivy reports bad files as ValueError, or as a Rust panic, whose class cannot be imported."""
    return isinstance(error, ValueError | OSError) or type(error).__name__ == "PanicException"
