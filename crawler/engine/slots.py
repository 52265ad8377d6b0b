"""Sends each request in its site's turn.

Invariant: every request to a site passes the same gate. One that did not come from the scheduler waits for it here.
"""

import asyncio
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadTimeoutError, IgnoreRequest
from scrapy.http import Response

from crawler.archive.capture import Capture
from crawler.content.urls import host_of, origin_of, parse_url
from crawler.engine.transfer import Wire
from crawler.frontier.frontier import Frontier
from crawler.frontier.queue.robots_fetcher import WITHIN_TURN
from crawler.frontier.sites.failures import Interrupted, describe, is_connection_failure, transient_errors
from crawler.frontier.sites.health import note_failure, note_success
from crawler.frontier.sites.ticket import Ticket, item_source

if TYPE_CHECKING:
    from crawler.render.renderer import Renderer

# Two workers could otherwise wait for each other's sites for ever.
_MAX_WAIT_FOR_LEASE_SECONDS = 120.0

# The ticket whose request is passing the middlewares, for the downloads that they start themselves.
turn_holder: ContextVar[Ticket | None] = ContextVar("turn_holder", default=None)


class Turns:
    def __init__(self, crawler: Crawler, frontier: Frontier, wire: Wire, renderer: Callable[[], "Renderer"]) -> None:
        self._frontier, self._transfer, self._renderer = frontier, wire.transfer, renderer
        self.transient = transient_errors(crawler.settings)
        self.renders_sites = any(site.render != "never" for site in frontier.config.sites.all())
        self.waiting = 0
        self.rendering: set[Ticket] = set()

    async def send(self, request: Request, ticket: Ticket | None) -> Response:
        if WITHIN_TURN in request.meta:
            return await self._transfer(request, request.meta[WITHIN_TURN])
        if ticket:
            return await self._take_turn(request, ticket)
        if (url := parse_url(request.url)) is None:
            return await self._transfer(request, None)
        if (holder := turn_holder.get()) and holder.at_gate and holder.site.host == host_of(url):
            return await self._share_turn(request, url, holder)
        if item_source.get() is None and self._frontier.sync.is_seeding() and not self._frontier.plan.reads_pages:
            self._frontier.intake.trust_if_seed(request, url)
        while True:
            ticket = Ticket(url, request=request, turn=asyncio.get_running_loop().create_future())
            try:
                await self._wait_for_turn(ticket)
                return await self._take_turn(request, ticket)
            except Interrupted:
                if self._frontier.sync.stopping:
                    raise
            finally:
                self._frontier.gate.leave(ticket)

    async def _share_turn(self, request: Request, url: str, holder: Ticket) -> Response:
        """For a middleware's own download, which would wait for ever behind the request that waits for it."""
        site = holder.site
        if (robots := site.robots.get(origin_of(url))) and not robots.allows(url):
            raise IgnoreRequest("Forbidden by robots.txt")
        if holder in self.rendering:
            return await self._transfer(request, None)
        while holder.download or time.monotonic() < site.next_at:
            await asyncio.sleep(0.01)
        try:
            return await self._transfer(request, holder)
        finally:
            delay = self._frontier.gate.delay_after(site, holder.seconds or 0.0)
            site.next_at = time.monotonic() + delay
            await asyncio.sleep(delay)

    async def _wait_for_turn(self, ticket: Ticket) -> None:
        assert ticket.turn and ticket.request
        frontier, host = self._frontier, host_of(ticket.url)
        if frontier.sync.stopping:
            frontier.leases.abandon_open_pages()
            raise Interrupted("the crawl is stopping")
        frontier.leases.add_extra(host, ticket)
        self.waiting += 1
        try:
            while not (await asyncio.wait([ticket.turn], timeout=_MAX_WAIT_FOR_LEASE_SECONDS))[0]:
                if not frontier.sync.outage and frontier.leases.withdraw(host, ticket):
                    raise DownloadTimeoutError(f"another worker has held {host} for too long")
            ticket.turn.result()
        finally:
            ticket.turn.cancel()
            self.waiting -= 1

    async def _take_turn(self, request: Request, ticket: Ticket) -> Response:
        """Send the request, and tell the gate how long its site is to be left alone."""
        if ticket.doom:
            raise ticket.doom
        frontier, pause = self._frontier, 0.0
        try:
            response = await self._transfer(request, ticket)
        except Exception as error:
            if (unconnected := is_connection_failure(error)) or isinstance(error, self.transient):
                pause = note_failure(ticket, frontier.clock, describe(error), None, connected=not unconnected)
            raise
        else:
            if response.status in frontier.config.retry_http_codes or response.status in (429, 503):
                pause = note_failure(ticket, frontier.clock, f"HTTP {response.status}", response, connected=True)
            else:
                note_success(ticket)
            if frontier.config.warc_enabled and ticket.record:
                ticket.capture = _capture(request, response, ticket.fetched_at)
            if (self.renders_sites or "playwright" in request.meta) and self._renderer().wants(request, ticket):
                return await self._renderer().render(request, ticket, response)
            return response
        finally:
            frontier.gate.leave(ticket, pause=pause)


def _capture(request: Request, response: Response, fetched_at: float) -> Capture:
    """Taken before any middleware can change the headers or decompress the body."""
    return Capture(
        request.url,
        fetched_at,
        response.status,
        response.protocol or "HTTP/1.1",
        [(name, value) for name, values in dict.items(response.headers) for value in values],
        response.body,
        request.meta.pop("sent_head", b""),
        request.body,
        str(response.ip_address) if response.ip_address else None,
    )
