"""Serves the dashboard: on loopback only, and with no route that changes the crawl."""

import contextlib
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from crawler.config import Config
from crawler.errors import CrawlError, InputError
from crawler.operate.dashboard import metrics, pages
from crawler.operate.dashboard.chart import SPANS
from crawler.operate.dashboard.searches import Searches
from crawler.operate.status import read_status
from crawler.operate.targets import typed_urls
from crawler.store.base import Store

ADDRESS = "127.0.0.1"

# Any other name is a web page's own, pointed at loopback to read this one. Any port is fine, for tunnels.
_is_own_host = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?", re.IGNORECASE).fullmatch
_HTML, _TEXT = "text/html; charset=utf-8", "text/plain; charset=utf-8"
_FILES = {"/style.css": "text/css; charset=utf-8", "/live.js": "text/javascript; charset=utf-8"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class DashboardResponse(NamedTuple):
    """What a route returns, for the request handler to send."""

    body: str
    status: HTTPStatus = HTTPStatus.OK
    content_type: str = _HTML


class Dashboard(ThreadingTCPServer):
    """The HTTP server that maps each path to a read-only view of the crawl."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, port: int, config: Config, open_store: Callable[[], AbstractContextManager[Store]]) -> None:
        """Each request opens the store anew, so that the dashboard outlives an outage or a crawl that is replaced."""
        super().__init__((ADDRESS, port), _Handler)
        self._config, self._open_store, self._searches = config, open_store, Searches(config)

    def answer(self, target: str) -> DashboardResponse:
        path, _, query = target.partition("?")
        if path in _FILES:
            return DashboardResponse(pages.read_file(path[1:]), content_type=_FILES[path])
        asked = {name: value.strip() for name, value in parse_qsl(query)}
        if path == "/search":
            return self._search(asked.get("q", ""))
        if path == "/explain":
            try:
                typed_urls(asked.get("url", ""))
            except InputError as error:
                return self._problem(HTTPStatus.BAD_REQUEST, "That is not a URL", str(error))
        elif path not in ("/", "/metrics") and path[1:] not in pages.LISTS:
            return self._problem(HTTPStatus.NOT_FOUND, "There is no such page", "")
        try:
            with self._open_store() as store:
                return self._read(store, path, asked)
        except CrawlError as error:
            if path == "/metrics":
                return DashboardResponse(f"{error}\n", HTTPStatus.SERVICE_UNAVAILABLE, _TEXT)
            return self._problem(HTTPStatus.SERVICE_UNAVAILABLE, "The crawl cannot be read", str(error), live=True)

    def _read(self, store: Store, path: str, asked: dict[str, str]) -> DashboardResponse:
        config = self._config
        if path == "/metrics":
            status = read_status(store, config.crawl_name, 0)
            return DashboardResponse(metrics.metrics(status), content_type=metrics.CONTENT_TYPE)
        if path == "/explain":
            return DashboardResponse(pages.explanation(store, config, asked["url"]))
        if path == "/":
            span = asked.get("span")
            return DashboardResponse(pages.overview(store, config, span if span in SPANS else None))
        return DashboardResponse(pages.whole_list(store, config, path[1:]))

    def _search(self, words: str) -> DashboardResponse:
        try:
            hits = self._searches.find(words) if words else []
        except CrawlError as error:
            status = HTTPStatus.BAD_REQUEST if isinstance(error, InputError) else HTTPStatus.SERVICE_UNAVAILABLE
            return self._problem(status, "The search could not be made", str(error), asked_words=words)
        share = self._searches.indexed_share
        page = pages.render("search.html", self._config, asked_words=words, hits=hits, indexed_share=share)
        return DashboardResponse(page)

    def _problem(self, status: HTTPStatus, title: str, detail: str, **values: Any) -> DashboardResponse:
        page = pages.render("problem.html", self._config, title=title, detail=detail, **values)
        return DashboardResponse(page, status)


class _Handler(BaseHTTPRequestHandler):
    """Checks a request's Host header, and sends the dashboard's response with its security headers."""

    server: Dashboard
    timeout = 30

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the browser has moved on
            super().handle()

    def do_GET(self) -> None:
        if _is_own_host(self.headers.get("Host", "")):
            answer = self.server.answer(self.path)
        else:
            answer = DashboardResponse(f"Open the dashboard as localhost or {ADDRESS}.\n", HTTPStatus.FORBIDDEN, _TEXT)
        body = answer.body.encode(errors="replace")
        self.send_response_only(answer.status)
        for name, value in (_HEADERS | {"Content-Type": answer.content_type, "Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """An open page asks every few seconds, which would fill the terminal."""
