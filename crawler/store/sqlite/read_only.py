"""Reads a database in WAL mode without writing to it or beside it."""

import os
import sqlite3
from pathlib import Path

from crawler.errors import StoreUnavailable


def with_side_files(path: Path) -> tuple[Path, Path, Path]:
    """The log, its index and the database itself: the order in which they are safe to move or delete."""
    return Path(f"{path}-wal"), Path(f"{path}-shm"), path


def is_read_only(path: Path) -> bool:
    """Even a reader writes beside the database, unless it is a ReadOnlyConnection."""
    places = (path.parent, *with_side_files(path))
    return any(os.path.exists(place) and not os.access(place, os.W_OK) for place in places)


class ReadOnlyConnection(sqlite3.Connection):
    """Sees all that was committed, including what a killed or running writer has only in its log."""

    def __init__(self, path: Path, timeout: float) -> None:
        log, index, _ = with_side_files(path)
        # Without both side files SQLite can take no lock, so `check_unchanged` stands in for one.
        if log.exists() and index.exists():
            options, self._unlocked = "mode=ro", list[Path]()
        elif log.exists() and log.stat().st_size:
            options, self._unlocked = "mode=ro&vfs=unix-none", [path, log]
        else:
            options, self._unlocked = "immutable=1", [path]
        self._stamps = self._read_stamps()
        uri = f"{path.absolute().as_uri()}?{options}"
        super().__init__(uri, timeout, isolation_level=None, check_same_thread=False, uri=True)
        if log in self._unlocked:
            self.execute("PRAGMA locking_mode = EXCLUSIVE")  # builds the log's index in memory

    def _read_stamps(self) -> list[tuple[int, int] | None]:
        found = (path.stat() if path.exists() else None for path in self._unlocked)
        return [stat and (stat.st_mtime_ns, stat.st_size) for stat in found]

    def check_unchanged(self) -> None:
        """Call after reading. Others may be able to write where this process cannot."""
        if self._read_stamps() != self._stamps:
            raise StoreUnavailable(f"{self._unlocked[0]} changed while it was being read: try again")
