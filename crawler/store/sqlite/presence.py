"""File locks that show which workers are alive, so that a restart need not wait for a dead one's leases."""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


class Presence:
    """Tells live workers from dead ones by their file locks, and holds the crawl's exclusive lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[str, BinaryIO] = {}

    def _open(self, name: str) -> BinaryIO:
        self._folder.mkdir(exist_ok=True)
        return (self._folder / hashlib.blake2b(name.encode(), digest_size=8).hexdigest()).open("ab")

    def announce(self, worker: str) -> None:
        if worker not in self._held:
            self._held[worker] = self._open(worker)
            # Shared, as are the locks of other connections that speak for the same worker.
            fcntl.flock(self._held[worker], fcntl.LOCK_SH)

    def is_dead(self, worker: str) -> bool:
        if worker in self._held:
            return False
        with self._open(worker) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            Path(file.name).unlink(missing_ok=True)
            return True

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._open("exclusive") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def close(self) -> None:
        while self._held:
            _, file = self._held.popitem()
            with file, suppress(BlockingIOError):  # another connection still speaks for the worker
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                Path(file.name).unlink(missing_ok=True)
