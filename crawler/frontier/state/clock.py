"""Invariant: workers never compare clocks. Every time that is stored is the store's."""

import time
from dataclasses import dataclass

# How long a continuous crawl leaves alone what a single run leaves to the next run.
_CONTINUOUS_REST_SECONDS = 600.0


@dataclass(slots=True)
class RunClock:
    """The store's time, and what counts as this run."""

    started_at: float = 0.0
    continuous: bool = False
    _offset: float = 0.0

    def start(self, store_now: float) -> None:
        self.started_at, self._offset = store_now, store_now - time.time()

    def now(self) -> float:
        return time.time() + self._offset

    @property
    def horizon(self) -> float | None:
        """A single run makes only the visits that were due when it started, so that it ends."""
        return None if self.continuous else self.started_at

    @property
    def next_run_in(self) -> float:
        return _CONTINUOUS_REST_SECONDS if self.continuous else 0.0

    def is_this_run(self, moment: float) -> bool:
        return moment > (self.now() - _CONTINUOUS_REST_SECONDS if self.continuous else self.started_at)
