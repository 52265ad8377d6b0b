"""Finds the URL that kills workers. After a site's holder has died, the store hears of each fetch before it starts."""

from crawler.frontier.sites.lease import PendingWrite
from crawler.frontier.state.stored import SiteState

_CAREFUL_PAGES = 16


class Suspects:
    """Counts, for each URL of a site, the fetches that were announced and never ended."""

    def __init__(self, state: SiteState, pending: PendingWrite, *, holder_died: bool) -> None:
        self._state = state
        self._pending = pending
        self.announcing: int | None = None  # the key of a fetch that waits until the store knows of it
        self.announced: int | None = None
        self._is_sent = False
        if holder_died:
            state.careful_pages = _CAREFUL_PAGES

    @property
    def is_careful(self) -> bool:
        return self._state.careful_pages > 0

    def strikes(self, key: int) -> int:
        return self._state.suspects.get(key, 0)

    def announce(self, key: int) -> None:
        self._state.suspects[key] = self.strikes(key) + 1
        self.announcing = key
        self._is_sent = False
        self._pending.state_urgent = True

    def state_sent(self) -> None:
        self._is_sent = True

    def state_stored(self) -> None:
        if self.announcing is not None and self._is_sent:
            self.announced, self.announcing = self.announcing, None

    def forget(self, key: int) -> None:
        self._state.suspects.pop(key, None)

    def fetch_ended(self, key: int) -> None:
        if key == self.announced:
            self.forget(key)
            self.announced = None
            self._state.careful_pages = max(0, self._state.careful_pages - 1)
            self._pending.state_urgent = True
