"""Asks other workers for the sites that this one needs for requests in its memory, and hears what they ask for.

Most requests travel to a site's holder through the store. A pipeline's download cannot, so the site comes to it.
"""

import secrets
from collections.abc import Collection

from crawler.frontier.state.control import Control
from crawler.store.base import Store

_WANTED = "wanted:"  # and a host, in the store's meta. The value is the worker, and something new each time it asks.
_PATIENCE_SECONDS = 1.0
_REPEAT_SECONDS = 2.0
_MAX_ASKED = 64


class Handover:
    """This worker's requests for other workers' sites, and theirs for its own."""

    def __init__(self, control: Control, worker: str) -> None:
        self._control = control
        self._worker = worker
        self._ask_at: dict[str, float] = {}
        self._asked: set[str] = set()
        self._unsent: dict[str, str | None] = {}
        self._heard: dict[str, tuple[str, float, float]] = {}  # by host: the value, when first and when last heard

    def update(self, wanted: Collection[str], now: float) -> None:
        """Call before each batch, with the hosts that this worker waits for."""
        self._ask_at = {host: self._ask_at.get(host, now + _PATIENCE_SECONDS) for host in wanted}
        for host in self._asked.difference(wanted):
            self._asked.remove(host)
            self._unsent[_WANTED + host] = None
        for host, ask_at in self._ask_at.items():
            if ask_at <= now and (host in self._asked or len(self._asked) < _MAX_ASKED):
                self._asked.add(host)
                self._ask_at[host] = now + _REPEAT_SECONDS
                self._unsent[_WANTED + host] = f"{self._worker} {secrets.token_hex(4)}"
        self._listen(now)

    def _listen(self, now: float) -> None:
        before, self._heard = self._heard, {}
        for name, value in self._control.meta.items():
            if name.startswith(_WANTED) and not value.startswith(f"{self._worker} "):
                host = name.removeprefix(_WANTED)
                known, first, last = before.get(host, ("", now, now))
                self._heard[host] = (value, first, last if value == known else now)

    def send(self, store: Store) -> None:
        """Blocks."""
        if self._unsent:
            store.set_meta(self._unsent)
            self._unsent = {}

    def is_asked_for(self, host: str, now: float) -> bool:
        """A worker that has stopped repeating itself has died."""
        return host in self._heard and now - self._heard[host][2] < 3 * _REPEAT_SECONDS

    def must_give_way(self, host: str, now: float, after_seconds: float) -> bool:
        """Of workers that wait for each other, at least one is told to give way, and never all."""
        value, first, _ = self._heard[host]
        return bool(self._asked) and now - first > after_seconds and self._worker > value
