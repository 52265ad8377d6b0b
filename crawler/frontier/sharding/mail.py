"""The files in which shards exchange links. Every call blocks.

A worker appends to a spool of its own. Posting sorts the spool into one file for each owner, which appears whole or not
at all. A spool that nobody has locked was left by a dead worker, and whoever finds it posts it.
"""

import contextlib
import fcntl
import os
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from crawler.content.urls import host_of
from crawler.frontier.sharding.passing import HEADINGS, Passed
from crawler.policy.shards import Shard

_LINKS_PER_SPOOL = 10_000


class Mail:
    """One shard's access to the exchange folder: its spool, and the files that wait for each shard."""

    def __init__(self, shard: Shard, folder: Path, spools: Path) -> None:
        self._shard, self.folder, self._spools = shard, folder, spools
        self._spool: BinaryIO | None = None
        self._spooled = 0

    def open(self, *, fresh: bool) -> None:
        for folder in self._spools, self._inbox(self._shard.number):
            folder.mkdir(parents=True, exist_ok=True)
        if fresh:
            for path in [*self._spools.iterdir(), *self.folder.glob(f"to-*/from-{self._shard.number}-*.tsv")]:
                path.unlink(missing_ok=True)
        for path in self._spools.iterdir():
            with contextlib.suppress(BlockingIOError, FileNotFoundError), path.open("rb") as spool:
                fcntl.flock(spool, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # An empty one may be about to be locked.
                if path.stat().st_size:
                    self._post(path)

    def write(self, rows: list[str]) -> None:
        if self._spool is None:
            name = f"from-{self._shard.number}-{time.time_ns() // 1_000_000}-{secrets.token_hex(3)}"
            self._spool = (self._spools / name).open("ab")
            fcntl.flock(self._spool, fcntl.LOCK_EX)
            _sync_folder(self._spools)
        _write_through(self._spool, rows)
        self._spooled += len(rows)
        if self._spooled >= _LINKS_PER_SPOOL:
            self.post()

    @property
    def has_unposted(self) -> bool:
        return self._spool is not None

    def post(self) -> None:
        if self._spool:
            with self._spool as spool:
                self._spool, self._spooled = None, 0
                self._post(Path(spool.name))

    def _post(self, spool: Path) -> None:
        rows = defaultdict(list)
        with spool.open(encoding="utf-8", errors="replace") as lines:
            # A torn row's page was never acknowledged, so its link will come again.
            for passed in filter(None, map(Passed.from_row, lines)):
                rows[self._shard.owner(passed.url, host_of(passed.url))].append(passed.row())
        for owner, own in rows.items():
            inbox = self._inbox(owner)
            inbox.mkdir(parents=True, exist_ok=True)
            draft = inbox / f".{spool.name}"
            with draft.open("wb") as file:
                _write_through(file, [HEADINGS, *own])
            draft.replace(inbox / f"{spool.name}.tsv")
            _sync_folder(inbox)
        spool.unlink()

    def waiting_for(self, number: int) -> Iterator[Path]:
        return self._inbox(number).glob("from-*.tsv")

    def shards_with_mail(self) -> list[int]:
        return [number for number in range(1, self._shard.count + 1) if any(self.waiting_for(number))]

    def take_over_retired(self) -> None:
        """After the number of shards was lowered, files may wait for one that is gone."""
        for path in self.folder.glob(f"to-*/from-{self._shard.number}-*.tsv"):
            number = path.parent.name.removeprefix("to-")
            if number.isdecimal() and int(number) > self._shard.count:
                path.replace(self._inbox(self._shard.number) / f"{path.stem}-for-{number}.tsv")

    def _inbox(self, number: int) -> Path:
        return self.folder / f"to-{number}"


def _write_through(file: BinaryIO, rows: list[str]) -> None:
    file.write("".join(rows).encode())
    file.flush()
    os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some network file systems cannot
            os.fsync(descriptor)
    finally:
        os.close(descriptor)
