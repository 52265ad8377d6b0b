"""The connection, its format and its transactions. Only our own errors leave it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from crawler.errors import CrawlError, StoreUnavailable
from crawler.store.base import FORMAT_VERSION
from crawler.store.sqlite.presence import Presence
from crawler.store.sqlite.schema import INDEXES, TABLES

_BUSY_SECONDS = 10


class Database:
    """Opens or creates a crawl's SQLite file, and runs transactions on it."""

    def __init__(self, path: Path) -> None:
        self.place = str(path)
        self._presence = Presence(path.parent / "locks")
        with self._plain_errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            if self._version() == 0:
                self._create()
            for pragma in ("synchronous = NORMAL", "cache_size = -65536", "wal_autocheckpoint = 8000"):
                self._db.execute(f"PRAGMA {pragma}")

    def _version(self) -> int:
        version: int = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise CrawlError(
                f"{self.place} has format {version}, and this release reads up to {FORMAT_VERSION}: upgrade the crawler"
            )
        return version

    def _create(self) -> None:
        with self.exclusive():
            self._db.execute("PRAGMA journal_mode = WAL")
            with self._transaction():
                if self._version() == 0:
                    for statement in [*(f"CREATE TABLE {name} {body}" for name, body in TABLES.items()), *INDEXES]:
                        self._db.execute(statement)
                    self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CrawlError(f"Cannot use {self.place}: {error.strerror}") from error
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith("SQLITE_BUSY"):
                raise StoreUnavailable(f"{self.place} is locked by another process") from error
            if name == "SQLITE_FULL":
                raise StoreUnavailable(f"Cannot write to {self.place}: the disk is full") from error
            raise CrawlError(f"Cannot use {self.place}: {error}") from error

    @contextmanager
    def _transaction(self) -> Iterator[float]:
        with self._plain_errors():
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield self.now()
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._plain_errors():
            return self._db.execute(query, values).fetchall()

    def now(self) -> float:
        return time.time()

    def exclusive(self) -> AbstractContextManager[None]:
        return self._presence.exclusive()

    def close(self) -> None:
        self._db.close()
        self._presence.close()
