"""Tells shards that share an exchange folder when all of them are done. Every call blocks.

Invariant: finished means that no worker has work. A worker says that it is busy before it removes a file of links, so
two identical idle scans with no file waiting between them prove it. Clocks are never compared: a worker counts as alive
while its note keeps changing.
"""

import contextlib
import itertools
import secrets
from dataclasses import dataclass
from time import monotonic

from crawler.frontier.sharding.mail import Mail
from crawler.policy.shards import Shard

_START_SECONDS = 5.0  # for the other shards to show a first sign of life


@dataclass(slots=True)
class _Heard:
    """Another shard's latest note, and when it changed."""

    note: list[str]  # idle or busy, the number of times that it took up work, and a heartbeat
    alive_until: float


class Peers:
    """Leaves this shard's note in the exchange folder, and reads the others'."""

    def __init__(self, shard: Shard, mail: Mail, patience_seconds: float) -> None:
        self._shard, self._mail, self._patience_seconds = shard, mail, patience_seconds
        self._folder = mail.folder / "running"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._own = self._folder / f"{shard.number}-{secrets.token_hex(4)}"
        self._beats = itertools.count()
        self._rounds = 0
        self._heard: dict[str, _Heard] = {}
        self._met = {shard.number}
        self._all_started_by = monotonic() + _START_SECONDS

    def say(self, *, idle: bool) -> None:
        self._rounds += not idle
        draft = self._own.with_name(f".{self._own.name}")
        draft.write_text(f"{'idle' if idle else 'busy'} {self._rounds} {next(self._beats)}")
        draft.replace(self._own)

    def leave(self) -> None:
        self._own.unlink(missing_ok=True)

    def are_done(self) -> bool:
        first = self.scan()
        if len(self._met) < self._shard.count and monotonic() < self._all_started_by:
            return False
        if any(note[:1] != ["idle"] for note in first.values()):
            return False
        running = {self._shard.number, *map(_number, first)}
        return not any(any(self._mail.waiting_for(number)) for number in running) and self.scan() == first

    def scan(self) -> dict[str, list[str]]:
        notes, now = {}, monotonic()
        for path in self._folder.glob("[0-9]*-*"):
            with contextlib.suppress(FileNotFoundError, ValueError):
                number, note = _number(path.name), path.read_text().split()
                heard = self._heard.setdefault(path.name, _Heard(note, now + _START_SECONDS))
                if note != heard.note:
                    heard.note, heard.alive_until = note, now + self._patience_seconds
                    self._met.add(number)
                if now < heard.alive_until or path == self._own:
                    notes[path.name] = note[:2]
                else:
                    path.unlink()
        return notes


def _number(name: str) -> int:
    return int(name.partition("-")[0])
