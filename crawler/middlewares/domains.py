"""Applies a domain's own headers, cookies, proxy and limits."""

from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from w3lib.http import basic_auth_header

from crawler.content.urls import host_of, origin_of, parse_url
from crawler.frontier.frontier import Frontier

# The meta key of a request that gets its domain's proxy and limits, but not its headers, cookies or login.
WITHOUT_CREDENTIALS = "crawler_without_credentials"

_UNDO = "crawler_undo"


class DomainSettingsMiddleware:
    """Adds them to a request, and takes them off with the reply, before a redirect could carry them elsewhere."""

    def __init__(self, frontier: Frontier) -> None:
        self._frontier, self._sites = frontier, frontier.config.sites

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(Frontier.of(crawler))

    def process_request(self, request: Request) -> None:
        fetch, default = self._frontier.fetches.get(request), self._sites.default
        url = fetch.url if fetch else parse_url(request.url)
        if url is None:
            return
        config = fetch.site.config if fetch else self._sites.of(host_of(url))
        if config is default and not (self._frontier.seeds.credentials or config.proxy):
            return
        headers: dict[str, Any] = dict(config.headers)
        if login := self._frontier.seeds.credentials.get(origin_of(url)):
            user, _, password = login.partition(":")
            headers["Authorization"] = basic_auth_header(user, password, "utf-8")
        if config.cookies:
            # What the site has set since goes first, and wins.
            sent = (request.headers.get(b"Cookie") or b"").decode("latin-1")
            pairs = [f"{name}={value}" for name, value in config.cookies if f"; {name}=" not in f"; {sent}"]
            headers["Cookie"] = "; ".join(filter(None, [sent, *pairs]))
        if request.meta.get(WITHOUT_CREDENTIALS):
            headers = {}
        meta: dict[str, Any] = {"proxy": config.proxy} if config.proxy and "proxy" not in request.meta else {}
        request.meta[_UNDO] = ({name: request.headers.getlist(name) for name in headers}, list(meta))
        request.headers.update(headers)
        request.meta.update(meta)
        for name in ("download_timeout", "download_maxsize"):
            if request.meta.get(name, getattr(default, name)) == getattr(default, name):
                request.meta[name] = getattr(config, name)

    def process_response(self, request: Request, response: Response) -> Response:
        _undo(request)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        _undo(request)


def _undo(request: Request) -> None:
    # The head as it was sent holds the same credentials.
    request.meta.pop("sent_head", None)
    headers, meta_names = request.meta.pop(_UNDO, ({}, ()))
    for name, values in headers.items():
        request.headers.pop(name, None)
        if values:
            request.headers.setlist(name, values)
    if "proxy" in meta_names:
        request.headers.pop(b"Proxy-Authorization", None)
        for name in ("proxy", "_auth_proxy"):
            request.meta.pop(name, None)
