"""Hands a request to its download handler, for as long as its site's lease holds."""

import time

from scrapy import Request, signals
from scrapy.core.downloader.handlers import DownloadHandlers
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.archive.capture import Capture
from crawler.engine import hooks
from crawler.frontier.frontier import Frontier
from crawler.frontier.sites.failures import Interrupted
from crawler.frontier.sites.site import Fetch
from crawler.net.handler import HttpHandler
from crawler.net.network import Network
from crawler.net.other_handlers import HandlerGuard


class Transfer:
    """The last stop before a download handler, whichever that is: the lease, the address guard and the capture."""

    def __init__(self, crawler: Crawler, frontier: Frontier, handlers: DownloadHandlers) -> None:
        self._crawler = crawler
        self._gate = frontier.gate
        self._outbox = frontier.outbox
        self._archives = frontier.config.warc_enabled
        self._handlers = handlers
        self._sending: dict[Request, Fetch] = {}
        self._guard = HandlerGuard(Network.of(crawler).guard)
        self._other_schemes = set()  # whose handler is not ours, and so does not ask the guard itself
        for scheme in ("http", "https"):
            handler = hooks.handler_for(handlers, scheme)
            if isinstance(handler, HttpHandler):
                handler.before_send = self._check_lease
                handler.keep_heads = self._archives
            else:
                self._other_schemes.add(scheme)

    async def send(self, request: Request, fetch: Fetch | None) -> Response:
        """`fetch` is the one whose slot the request uses, if it needs one."""
        spider, signal = self._crawler.spider, self._crawler.signals.send_catch_log
        signal(signals.request_reached_downloader, request=request, spider=spider)
        try:
            response = await (self._send_for(request, fetch) if fetch else self._download(request))
            signal(signals.response_downloaded, response=response, request=request, spider=spider)
        finally:
            signal(signals.request_left_downloader, request=request, spider=spider)
        self._outbox.tallies["bytes"] += len(response.body)
        return response

    async def _send_for(self, request: Request, fetch: Fetch) -> Response:
        download, began = fetch.download, time.monotonic()
        download.started_at = time.time()
        self._sending[request] = fetch
        try:
            with fetch.cancellable():
                response = await self._download(request)
        finally:
            del self._sending[request]
            # The server's own time where it is known: a busy worker would otherwise wait ten times its own lag.
            download.seconds = request.meta.pop("reply_seconds", time.monotonic() - began)
        if request is fetch.request:
            download.status = response.status
            if self._archives and fetch.record:
                download.capture = _capture(request, response, download.started_at)
        return response

    async def _download(self, request: Request) -> Response:
        needs_guard = request.url.partition(":")[0].lower() in self._other_schemes
        if needs_guard:
            await self._guard.check_request(request)
        self._check_lease(request)
        response = await self._handlers.download_request_async(request)
        if needs_guard:
            self._guard.check_response(request, response)
        return response

    def _check_lease(self, request: Request) -> None:
        """Also asked just before the bytes are written: a worker may have been frozen while it connected."""
        fetch = self._sending.get(request)
        if fetch and not self._gate.may_send(fetch.site):
            raise Interrupted("the lease is in doubt")


def _capture(request: Request, response: Response, fetched_at: float) -> Capture:
    """Taken before any middleware can change the headers or decompress the body."""
    return Capture(
        request.url,
        fetched_at,
        response.status,
        response.protocol or "HTTP/1.1",
        [(name, value) for name, values in response.headers.items() for value in values],
        response.body,
        request.meta.pop("sent_head", b""),
        request.body,
        str(response.ip_address) if response.ip_address else None,
    )
