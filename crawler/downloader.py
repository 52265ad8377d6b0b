"""Scrapy's downloader without its slots, since the gate has already decided when a request may go.

Invariant: every request to a site passes the same gate. One that did not come from the scheduler waits for it here.
"""

import asyncio
import inspect
import time
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, Any

from scrapy import Request, Spider, signals
from scrapy.core.downloader import Downloader as ScrapyDownloader
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadTimeoutError, IgnoreRequest
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro, ensure_awaitable
from twisted.internet.defer import Deferred

from crawler import hooks
from crawler.archive.records import Capture
from crawler.content.urls import host_of, origin_of, parse_url
from crawler.dispatch import Dispatch
from crawler.frontier.failures import Interrupted, Unchanged, describe, is_connection_failure, transient_errors
from crawler.frontier.frontier import Frontier
from crawler.frontier.health import note_failure, note_success
from crawler.frontier.robots import WITHIN_TURN
from crawler.frontier.ticket import Ticket, item_source
from crawler.net.errors import PrivateAddress
from crawler.net.handler import HttpHandler
from crawler.policy.politeness import delay_after
from crawler.reasons import Reason, Refusal

if TYPE_CHECKING:
    from crawler.render.renderer import Renderer

# Two workers could otherwise wait for each other's sites for ever.
_MAX_WAIT_FOR_LEASE_SECONDS = 120.0

# The ticket whose request is passing the middlewares, for the downloads that they start themselves.
_turn_holder: ContextVar[Ticket | None] = ContextVar("turn_holder", default=None)


class Downloader(ScrapyDownloader):
    def __init__(self, crawler: Crawler) -> None:
        self._frontier = Frontier.of(crawler)
        Dispatch.install(crawler.signals)
        super().__init__(crawler)
        self._on_request, self._on_response, self._on_exception = (
            hooks.middleware_methods(self.middleware, f"process_{name}")
            for name in ("request", "response", "exception")
        )
        self._transient = transient_errors(crawler.settings)
        self._sending: dict[Request, Ticket] = {}
        self._at_the_gate = 0
        self._rendering: set[Ticket] = set()
        self._renders_sites = any(site.render != "never" for site in self._frontier.config.sites.all())
        if self._renders_sites:
            self._renderer.check()
        self._own_handlers: dict[str, Callable[[Request], Coroutine[Any, Any, Response]]] = {}
        for scheme in ("http", "https"):
            if isinstance(handler := hooks.handler_for(self.handlers, scheme), HttpHandler):
                handler.before_send, handler.keep_heads = self._check_lease, self._frontier.config.warc_enabled
                self._own_handlers[scheme] = handler.download_request

    @cached_property
    def _renderer(self) -> "Renderer":
        from crawler.render.renderer import Renderer

        return Renderer(self.crawler, self._frontier, self._fetch_for_page, self._rendering)

    def needs_backout(self) -> bool:
        return 0 < self.total_concurrency <= len(self.active) - self._at_the_gate - len(self._rendering)

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        self.active.add(request)
        return deferred_from_coro(self.fetch_now(request))

    async def fetch_now(self, request: Request) -> Response | Request:
        """The request must be in `active` already."""
        ticket = self._frontier.tickets.get(request)
        if holder := ticket or request.meta.get(WITHIN_TURN):
            _turn_holder.set(holder)
        try:
            try:
                if self._renders_sites or "playwright" in request.meta:
                    await self._renderer.prepare(request, ticket)
                result = await _first_result(self._on_request, request=request) or await self._send(request, ticket)
            except Interrupted:
                raise
            except Exception as error:
                if (remedy := await _first_result(self._on_exception, request=request, exception=error)) is None:
                    raise
                result = remedy
            for method in self._on_response:
                if isinstance(result, Request):
                    break
                result = method(request=request, response=result)
                if not isinstance(result, Response | Request):
                    result = await _awaited(method, result, may_be_none=False)
        except Interrupted:
            if ticket is None:
                raise
            ticket.interrupted = True
            return request
        except Exception as error:
            if ticket:
                self._note_error(ticket, error)
            if request.meta.get("playwright_include_page") and not isinstance(error, Unchanged):
                await self._renderer.include_page(request)
            raise
        finally:
            self.active.discard(request)
            if ticket:
                self._frontier.gate.leave(ticket)
        if request.meta.get("playwright_include_page") and isinstance(result, Response):
            await self._renderer.include_page(request)
        if ticket and isinstance(result, Response):
            ticket.status = result.status
        return result

    def _note_error(self, ticket: Ticket, error: Exception) -> None:
        if isinstance(error, PrivateAddress):
            ticket.refusal = Refusal(Reason.PRIVATE_ADDRESS, f"{error}; ALLOWED_NETWORKS can allow it")
        elif not (ticket.refusal or isinstance(error, Unchanged)):
            ticket.error = describe(error)
            ticket.transient = (
                isinstance(error, self._transient) or error is ticket.doom or is_connection_failure(error)
            )
            ticket.fetched_at = ticket.fetched_at or time.time()
            if self._frontier.config.warc_enabled and ticket.capture is None:
                ticket.capture = Capture(ticket.url, ticket.fetched_at)

    async def _send(self, request: Request, ticket: Ticket | None) -> Response:
        if WITHIN_TURN in request.meta:
            return await self._transfer(request, request.meta[WITHIN_TURN])
        if ticket:
            return await self._take_turn(request, ticket)
        if (url := parse_url(request.url)) is None:
            return await self._transfer(request, None)
        if (holder := _turn_holder.get()) and holder.at_gate and holder.site.host == host_of(url):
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
        if holder in self._rendering:
            return await self._transfer(request, None)
        while holder.download or time.monotonic() < site.next_at:
            await asyncio.sleep(0.01)
        try:
            return await self._transfer(request, holder)
        finally:
            delay = delay_after(site.config, site.crawl_delay, holder.seconds or 0.0)
            delay *= self._frontier.gate.rate_divisor(site.host)
            site.next_at = time.monotonic() + delay
            await asyncio.sleep(delay)

    async def _wait_for_turn(self, ticket: Ticket) -> None:
        assert ticket.turn and ticket.request
        frontier, host = self._frontier, host_of(ticket.url)
        if frontier.sync.stopping:
            frontier.leases.abandon_open_pages()
            raise Interrupted("the crawl is stopping")
        frontier.leases.add_extra(host, ticket)
        self._at_the_gate += 1
        try:
            while not (await asyncio.wait([ticket.turn], timeout=_MAX_WAIT_FOR_LEASE_SECONDS))[0]:
                if not frontier.sync.outage and frontier.leases.withdraw(host, ticket):
                    raise DownloadTimeoutError(f"another worker has held {host} for too long")
            ticket.turn.result()
        finally:
            ticket.turn.cancel()
            self._at_the_gate -= 1

    async def _take_turn(self, request: Request, ticket: Ticket) -> Response:
        """Send the request, and tell the gate how long its site is to be left alone."""
        if ticket.doom:
            raise ticket.doom
        frontier, pause = self._frontier, 0.0
        try:
            response = await self._transfer(request, ticket)
        except Exception as error:
            if (unconnected := is_connection_failure(error)) or isinstance(error, self._transient):
                pause = note_failure(ticket, frontier.clock, describe(error), None, connected=not unconnected)
            raise
        else:
            if response.status in frontier.config.retry_http_codes or response.status in (429, 503):
                pause = note_failure(ticket, frontier.clock, f"HTTP {response.status}", response, connected=True)
            else:
                note_success(ticket)
            if frontier.config.warc_enabled and ticket.record:
                ticket.capture = _capture(request, response, ticket.fetched_at)
            if (self._renders_sites or "playwright" in request.meta) and self._renderer.wants(request, ticket):
                return await self._renderer.render(request, ticket, response)
            return response
        finally:
            frontier.gate.leave(ticket, pause=pause)

    async def _fetch_for_page(self, request: Request, page: Ticket) -> Response | Request:
        _turn_holder.set(page)
        return await self.fetch_now(request)

    async def _transfer(self, request: Request, ticket: Ticket | None) -> Response:
        spider, send = self.crawler.spider, self.signals.send_catch_log
        if ticket:
            self._sending[request], ticket.download, ticket.fetched_at = ticket, asyncio.current_task(), time.time()
        send(signals.request_reached_downloader, request=request, spider=spider)
        began = time.monotonic()
        try:
            self._check_lease(request)
            # Scrapy would parse the whole URL to learn its scheme.
            download = self._own_handlers.get(request.url.partition(":")[0], self.handlers.download_request_async)
            response = await download(request)
        except asyncio.CancelledError:
            if not (ticket and ticket.interrupted and ticket.download):
                raise
            ticket.download.uncancel()
            raise Interrupted("the fetch was called off") from None
        else:
            send(signals.response_downloaded, response=response, request=request, spider=spider)
            self._frontier.outbox.tallies["bytes"] += len(response.body)
            return response
        finally:
            if ticket:
                del self._sending[request]
                # The server's own time where it is known: a busy worker would otherwise wait ten times its own lag.
                served = request.meta.pop("reply_seconds", None)
                ticket.download, ticket.seconds = None, time.monotonic() - began if served is None else served
            send(signals.request_left_downloader, request=request, spider=spider)

    def _check_lease(self, request: Request) -> None:
        """Also asked just before the bytes are written: a worker may have been frozen while it connected."""
        ticket = self._sending.get(request)
        if ticket and not self._frontier.gate.may_send(ticket.site):
            raise Interrupted("the lease is in doubt")


async def _first_result(methods: list[Callable[..., Any]], **arguments: Any) -> Response | Request | None:
    for method in methods:
        result = method(**arguments)
        if result is not None and (result := await _awaited(method, result, may_be_none=True)) is not None:
            return result  # type: ignore[no-any-return]
    return None


async def _awaited(method: Callable[..., Any], result: Any, *, may_be_none: bool) -> Any:
    if inspect.isawaitable(result):
        result = await ensure_awaitable(result)
    if not isinstance(result, Response | Request) and not (result is None and may_be_none):
        raise TypeError(
            f"The middleware {method.__qualname__} returned {type(result).__name__}, not a Response or Request"
        )
    return result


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
