"""Takes a request through the downloader middlewares, and notes on its ticket what came of it."""

import inspect
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from scrapy import Request, Spider
from scrapy.core.downloader import Downloader as ScrapyDownloader
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro, ensure_awaitable
from twisted.internet.defer import Deferred

from crawler.archive.capture import Capture
from crawler.engine import hooks
from crawler.engine.slots import Turns, turn_holder
from crawler.engine.transfer import Wire
from crawler.frontier.frontier import Frontier
from crawler.frontier.queue.robots_fetcher import WITHIN_TURN
from crawler.frontier.sites.failures import Interrupted, Unchanged, describe, is_connection_failure
from crawler.frontier.sites.ticket import Ticket
from crawler.net.errors import PrivateAddress
from crawler.reasons import Reason, Refusal

if TYPE_CHECKING:
    from crawler.render.renderer import Renderer


class Downloader(ScrapyDownloader):
    def __init__(self, crawler: Crawler) -> None:
        self._frontier = Frontier.of(crawler)
        super().__init__(crawler)
        self._on_request, self._on_response, self._on_exception = (
            hooks.middleware_methods(self.middleware, f"process_{name}")
            for name in ("request", "response", "exception")
        )
        wire = Wire(crawler, self._frontier, self.handlers)
        self._turns = Turns(crawler, self._frontier, wire, lambda: self._renderer)
        if self._turns.renders_sites:
            self._renderer.check()

    @cached_property
    def _renderer(self) -> "Renderer":
        from crawler.render.renderer import Renderer

        return Renderer(self.crawler, self._frontier, self._fetch_for_page, self._turns.rendering)

    def needs_backout(self) -> bool:
        return 0 < self.total_concurrency <= len(self.active) - self._turns.waiting - len(self._turns.rendering)

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        self.active.add(request)
        return deferred_from_coro(self.fetch_now(request))

    async def fetch_now(self, request: Request) -> Response | Request:
        """The request must be in `active` already."""
        ticket = self._frontier.tickets.get(request)
        if holder := ticket or request.meta.get(WITHIN_TURN):
            turn_holder.set(holder)
        try:
            try:
                if self._turns.renders_sites or "playwright" in request.meta:
                    await self._renderer.prepare(request, ticket)
                result = await _first_result(self._on_request, request=request) or await self._turns.send(
                    request, ticket
                )
            except Interrupted:
                raise
            except Exception as error:
                if (remedy := await _first_result(self._on_exception, request=request, exception=error)) is None:
                    raise
                result = remedy
            for method in self._on_response:
                if isinstance(result, Request):
                    break
                status, result = result.status, method(request=request, response=result)
                if not isinstance(result, Response | Request):
                    result = await _awaited(method, result, may_be_none=False)
                if ticket and isinstance(result, Request) and status < 400:
                    ticket.status = status  # a middleware follows a redirect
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
                isinstance(error, self._turns.transient) or error is ticket.doom or is_connection_failure(error)
            )
            ticket.fetched_at = ticket.fetched_at or time.time()
            if self._frontier.config.warc_enabled and ticket.capture is None:
                ticket.capture = Capture(ticket.url, ticket.fetched_at)

    async def _fetch_for_page(self, request: Request, page: Ticket) -> Response | Request:
        turn_holder.set(page)
        return await self.fetch_now(request)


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
