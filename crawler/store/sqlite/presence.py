"""File locks that show which workers are alive, so that a restart need not wait for a dead one's leases."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_EXCLUSIVE = "exclusive"
_ALONE_SECONDS = 2.0  # for a command, or a request to the dashboard, to end


class Presence:
    """Tells live workers from dead ones by their file locks, and holds the crawl's exclusive lock."""

    def __init__(self, crawl_folder: Path) -> None:
        self._folder = crawl_folder / "locks"
        self._held: dict[str, BinaryIO] = {}
        self._attendance = ExitStack()

    def _path(self, name: str) -> Path:
        return self._folder / hashlib.blake2b(name.encode(), digest_size=8).hexdigest()

    def _open(self, name: str) -> BinaryIO:
        self._folder.mkdir(exist_ok=True)
        return self._path(name).open("ab")

    @contextmanager
    def _open_folder(self) -> Iterator[int]:
        self._folder.mkdir(exist_ok=True)
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def attend(self) -> None:
        """Until `close`, nobody is `alone`. A worker has the database open some time before it announces itself."""
        fcntl.flock(self._attendance.enter_context(self._open_folder()), fcntl.LOCK_SH)

    @contextmanager
    def alone(self) -> Iterator[bool]:
        """True if no process has the database open for writing. None can then open it meanwhile."""
        deadline = time.monotonic() + _ALONE_SECONDS
        with self._open_folder() as folder:
            while not (is_alone := _try_lock(folder)) and time.monotonic() < deadline:
                time.sleep(0.02)
            yield is_alone

    def announce(self, worker: str) -> None:
        if worker not in self._held:
            self._held[worker] = self._open(worker)
            # Shared, as are the locks of other connections that speak for the same worker.
            fcntl.flock(self._held[worker], fcntl.LOCK_SH)

    def is_dead(self, worker: str) -> bool:
        return worker not in self._held and _is_abandoned(self._path(worker))

    def has_workers(self) -> bool:
        return not all(_is_abandoned(path) for path in self._folder.glob("*") if path != self._path(_EXCLUSIVE))

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._open(_EXCLUSIVE) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def close(self) -> None:
        self._attendance.close()
        while self._held:
            _, file = self._held.popitem()
            with file:
                if _try_lock(file.fileno()):  # unless another connection still speaks for the worker
                    Path(file.name).unlink(missing_ok=True)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_abandoned(path: Path) -> bool:
    """Needs no right to write, but clears the file away if it may."""
    try:
        with path.open("r+b" if os.access(path, os.W_OK) else "rb") as file:
            if not _try_lock(file.fileno()):
                return False
            with suppress(OSError):
                path.unlink()
            return True
    except OSError as error:
        return isinstance(error, FileNotFoundError)  # otherwise only its heartbeat can tell
