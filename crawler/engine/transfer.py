"""Hands a request to its download handler, for as long as its site's lease holds."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any

from scrapy import Request, signals
from scrapy.core.downloader.handlers import DownloadHandlers
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.engine import hooks
from crawler.frontier.frontier import Frontier
from crawler.frontier.sites.failures import Interrupted
from crawler.frontier.sites.ticket import Ticket
from crawler.net.handler import HttpHandler


class Wire:
    def __init__(self, crawler: Crawler, frontier: Frontier, handlers: DownloadHandlers) -> None:
        self._crawler, self._frontier, self._handlers = crawler, frontier, handlers
        self._sending: dict[Request, Ticket] = {}
        self._own_handlers: dict[str, Callable[[Request], Coroutine[Any, Any, Response]]] = {}
        for scheme in ("http", "https"):
            if isinstance(handler := hooks.handler_for(self._handlers, scheme), HttpHandler):
                handler.before_send, handler.keep_heads = self._check_lease, self._frontier.config.warc_enabled
                self._own_handlers[scheme] = handler.download_request

    async def transfer(self, request: Request, ticket: Ticket | None) -> Response:
        spider, send = self._crawler.spider, self._crawler.signals.send_catch_log
        if ticket:
            self._sending[request], ticket.download, ticket.fetched_at = ticket, asyncio.current_task(), time.time()
        send(signals.request_reached_downloader, request=request, spider=spider)
        began = time.monotonic()
        try:
            self._check_lease(request)
            # Scrapy would parse the whole URL to learn its scheme.
            download = self._own_handlers.get(request.url.partition(":")[0], self._handlers.download_request_async)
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
