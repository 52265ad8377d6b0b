"""Keeps a run away from a local feed that another live run is writing.

A claim is a lock on a hidden file beside the feed, since writers that share a feed lock the feed itself for each write.
The OS drops the lock when its process dies, so a file that is left behind means nothing.
"""

import contextlib
import errno
import fcntl
import os
import time
import weakref
from pathlib import Path
from typing import Self, cast

from scrapy import signals
from scrapy.crawler import Crawler

_MAX_NAME_CHARS = 200
_LEAVING_SECONDS = 0.05  # a run that leaves holds the lock alone for a moment, to remove its file


class FeedInUse(OSError):
    """Writing to a feed would destroy what another run writes there."""


class Claim:
    """One run's hold on a file: alone, or shared with others that only add whole lines to it."""

    def __init__(self, path: Path, *, is_shared: bool) -> None:
        path = path.resolve()
        self._lock = path.with_name(f".{path.name[-_MAX_NAME_CHARS:]}.lock")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor: int | None = _take(self._lock, fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX)
        except BlockingIOError:
            problem = "another run is writing it. Name another file, or wait for that run to end"
            raise FeedInUse(errno.EBUSY, problem, str(path)) from None
        except OSError:
            self._descriptor = None  # The folder is read-only, or its file system has no locks.
        self._finalizer = weakref.finalize(self, _give_up, self._lock, self._descriptor, os.getpid())

    def release(self) -> None:
        self._finalizer()

    def share(self) -> None:
        if self._descriptor is not None and self._finalizer.alive:
            fcntl.flock(self._descriptor, fcntl.LOCK_SH)


class Claims:
    """A run's claims, by file."""

    def __init__(self) -> None:
        self._held: dict[Path, Claim] = {}

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        if "feed_claims" not in vars(crawler):
            claims = vars(crawler)["feed_claims"] = cls()
            crawler.signals.connect(claims.release, signals.feed_exporter_closed)
        return cast("Self", vars(crawler)["feed_claims"])

    def get(self, path: Path) -> Claim | None:
        return self._held.get(path.resolve())

    def take(self, path: Path, *, is_shared: bool) -> None:
        self._held[path.resolve()] = Claim(path, is_shared=is_shared)

    def release(self) -> None:
        while self._held:
            self._held.popitem()[1].release()


def _take(lock: Path, mode: int) -> int:
    try:
        return _take_at_once(lock, mode)
    except BlockingIOError:
        time.sleep(_LEAVING_SECONDS)
        return _take_at_once(lock, mode)


def _take_at_once(lock: Path, mode: int) -> int:
    while True:
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
            if _is_at(lock, descriptor):
                return descriptor
        except OSError:
            os.close(descriptor)
            raise
        os.close(descriptor)  # The last holder removed it just now.


def _is_at(lock: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(lock.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False


def _give_up(lock: Path, descriptor: int | None, owner: int) -> None:
    if descriptor is None:
        return
    with contextlib.suppress(OSError):  # others still share it
        if os.getpid() == owner:  # a forked child has the same lock
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_at(lock, descriptor):
                lock.unlink()
    os.close(descriptor)
