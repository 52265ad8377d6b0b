"""Scrapy's cookies, with a bounded jar for each registered domain."""

from collections import OrderedDict
from collections.abc import Iterable
from http.cookiejar import Cookie
from typing import Any

from scrapy import Request
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware as ScrapyCookiesMiddleware
from scrapy.http import Response
from scrapy.http.cookies import CookieJar

from crawler.content.urls import host_of, parse_url, registered_domain

MAX_JARS = 10_000
MAX_COOKIES_PER_JAR = 180
MAX_COOKIE_BYTES = 4096


class CookiesMiddleware(ScrapyCookiesMiddleware):
    def __init__(self, debug: bool = False) -> None:
        super().__init__(debug)
        self._by_domain: OrderedDict[tuple[Any, str], CookieJar] = OrderedDict()

    def process_request(self, request: Request) -> None:  # type: ignore[override]
        if request.meta.get("dont_merge_cookies"):
            return
        request.headers.pop(b"Cookie", None)
        if request.cookies:
            jar = self._jar(request)
            self._process_cookies(self._get_request_cookies(jar, request), jar=jar, request=request)
        if self._by_domain and (key := _jar_key(request)) in self._by_domain:
            self._by_domain.move_to_end(key)
            self._by_domain[key].add_cookie_header(request)
            self._debug_cookie(request)

    def process_response(self, request: Request, response: Response) -> Response:  # type: ignore[override]
        if b"Set-Cookie" in response.headers and not request.meta.get("dont_merge_cookies"):
            jar = self._jar(request)
            self._process_cookies(jar.make_cookies(response, request), jar=jar, request=request)
            self._debug_set_cookie(response)
        return response

    def _jar(self, request: Request) -> CookieJar:
        key = _jar_key(request)
        if key not in self._by_domain:
            self._by_domain[key] = CookieJar()
            if len(self._by_domain) > MAX_JARS:
                self._by_domain.popitem(last=False)
        return self._by_domain[key]

    def _process_cookies(self, cookies: Iterable[Cookie], *, jar: CookieJar, request: Request) -> None:
        """No look-up of public suffixes, which would download their list: a jar never leaves its registered domain."""
        for cookie in cookies:
            if len(cookie.name) + len(cookie.value or "") <= MAX_COOKIE_BYTES:
                jar.set_cookie_if_ok(cookie, request)
        for surplus in list(jar)[MAX_COOKIES_PER_JAR:]:
            jar.clear(surplus.domain, surplus.path, surplus.name)


def _jar_key(request: Request) -> tuple[Any, str]:
    url = parse_url(request.url)
    return request.meta.get("cookiejar"), registered_domain(host_of(url)) if url else ""
