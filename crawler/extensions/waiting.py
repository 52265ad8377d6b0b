"""What an idle worker waits for."""

from time import monotonic
from typing import NamedTuple

from crawler.console import spoken_duration
from crawler.frontier.frontier import Frontier

# Shorter waits are a polite crawl's ordinary rhythm.
_NOTABLE_SECONDS = 3.0


class Wait(NamedTuple):
    """Why a worker is fetching nothing."""

    cause: str  # completes "waiting for"
    seconds: float | None = None
    is_delay: bool = False  # it is part of the crawl's pace

    def __str__(self) -> str:
        return self.cause + (f" (in {spoken_duration(self.seconds)})" if self.seconds and self.seconds >= 1 else "")


def wait_of(frontier: Frontier) -> Wait | None:
    """None while the worker is fetching, or is about to."""
    sync, control = frontier.sync, frontier.control
    if sync.outage:
        return Wait("the store to come back")
    if missing := frontier.connectivity.missing:
        return Wait(f"{missing} to come back")
    if "" in control.paused:
        return Wait("`scrapy resume`, as the crawl is paused")
    if frontier.gate.downloads or frontier.fetches or sync.stopping:
        return None
    if frontier.sites:
        return _wait_for_held_sites(frontier)
    reply = sync.reply
    if reply.active_sites and reply.workers > 1:
        return Wait("a site that no other worker holds")
    if reply.active_sites:
        notable = (reply.wake_in or 0.0) >= _NOTABLE_SECONDS
        return Wait("a site's delay, or a stopped worker's lease, to end", reply.wake_in, True) if notable else None
    if not reply.finished:
        return Wait("another worker's seeds") if reply.workers > 1 and not sync.is_seeding() else None
    if frontier.clock.continuous and reply.wake_in is not None:
        return Wait("the next visit to fall due", reply.wake_in)
    return Wait("seeds, which `scrapy seed` adds")


def _wait_for_held_sites(frontier: Frontier) -> Wait | None:
    free = [site for site in frontier.sites.values() if not frontier.control.pauses(site.host)]
    if not free:
        return Wait(f"`scrapy resume`, as {next(iter(frontier.sites))} is paused")
    site = min(free, key=lambda site: site.pace.next_at)
    seconds = site.pace.next_at - monotonic()
    if seconds < _NOTABLE_SECONDS:
        return None
    return Wait(f"the next {'try' if site.health.is_failing else 'turn'} at {site.host}", seconds, True)
