"""Backs off from a server that fails, and gives it up for this run when it stays down."""

import logging
import time
from typing import Any

from scrapy.http import Response

from crawler.console import counted, spoken_duration
from crawler.content.urls import origin_of
from crawler.frontier.sites.ticket import Ticket
from crawler.frontier.state.clock import RunClock
from crawler.frontier.state.stored import Outage
from crawler.policy.politeness import backoff, is_down, retry_after

logger = logging.getLogger(__name__)

MAX_ORIGINS_PER_SITE = 32
_BUSY_STATUSES = (429, 503)
_NOTABLE_WAIT_SECONDS = 60


def forget_oldest(by_origin: dict[str, Any]) -> None:
    while len(by_origin) > MAX_ORIGINS_PER_SITE:
        del by_origin[next(iter(by_origin))]


def note_success(ticket: Ticket) -> None:
    site = ticket.site
    if site.state.failures or site.state.outages:
        origin = origin_of(ticket.url)
        site.state.failures.pop(origin, None)
        site.state.outages.pop(origin, None)
        site.unsaved = True
    site.retry_round = 0


def asked_wait(response: Response) -> float:
    return retry_after(response.headers.get(b"Retry-After"), response.headers.get(b"Date"), time.time())


def note_failure(ticket: Ticket, clock: RunClock, error: str, response: Response | None, *, connected: bool) -> float:
    """Returns how long the whole site is to be left alone."""
    site, origin, attempts = ticket.site, origin_of(ticket.url), ticket.details.attempts
    asked = 0.0 if response is None else asked_wait(response)
    if asked > _NOTABLE_WAIT_SECONDS:
        logger.warning("%s asks to be left alone for %s (%s)", site.host, spoken_duration(asked), error)
    whole_site = not connected or ticket.robots_for or (response is not None and response.status in _BUSY_STATUSES)
    if 0 < attempts <= site.retry_round and not whole_site:
        # A few broken pages are retried in rounds, and the site has already been spared for this round.
        return max(asked, backoff(1))
    site.retry_round = attempts
    failures = site.state.failures[origin] = site.state.failures.get(origin, 0) + 1
    site.unsaved = True
    if is_down(site.config, failures, answered=connected and not ticket.robots_for):
        logger.warning("Giving up on %s for now, after %s: %s", origin, counted(failures, "failure"), error)
        site.state.outages[origin] = Outage(clock.now(), error)
        del site.state.failures[origin]
        forget_oldest(site.state.outages)
        return asked
    forget_oldest(site.state.failures)
    return max(asked, backoff(attempts + 1 if attempts and not whole_site else failures))
