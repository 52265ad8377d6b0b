"""The whole crawl as a worker shows it, other workers' part included."""

from typing import NamedTuple

from crawler.console import spoken_duration, spoken_rate
from crawler.frontier.state.activity import count_skipped, read_workers, seconds_left
from crawler.model import Status
from crawler.store.base import SiteSummary, Store

_SITES_SHOWN = 5


class Glance(NamedTuple):
    """The totals, the rate and the busiest sites at one moment."""

    totals: dict[str, int]
    sites: int
    workers: int
    pages_per_second: float
    seconds_left: float
    busiest: list[SiteSummary]

    @classmethod
    def read(cls, store: Store) -> "Glance":
        """Blocks."""
        totals, workers = store.totals(), read_workers(store)
        counts = totals.counts
        named = {each.name.lower(): counts[each] for each in (Status.FETCHED, Status.QUEUED, Status.FAILED)}
        rate = sum(worker.pages_per_second for worker in workers)
        busiest = store.busiest_sites(_SITES_SHOWN)
        left = seconds_left(counts[Status.QUEUED], rate, busiest) or 0.0
        return cls(named | {"skipped": count_skipped(counts)}, totals.sites, len(workers), rate, left, busiest)

    @property
    def pace(self) -> str:
        left = f", about {spoken_duration(self.seconds_left)} left" if self.seconds_left >= 1 else ""
        return f"{spoken_rate(self.pages_per_second)} pages/s{left}"

    def __str__(self) -> str:
        return f"{', '.join(f'{count:,} {name}' for name, count in self.totals.items())}; {self.pace}"
