"""For `web`, the work of Scrapy's timeout, default headers, User-Agent and stats middlewares, done more cheaply."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Headers, Response
from scrapy.statscollectors import StatsCollector
from scrapy.utils.python import global_object_name


class DefaultsMiddleware:
    def __init__(self, headers: Headers, timeout_seconds: float) -> None:
        self._headers: list[tuple[bytes, list[bytes]]] = [(name, values) for name, values in headers.items() if values]
        self._timeout_seconds = timeout_seconds

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        settings = crawler.settings
        headers = Headers(settings.getdict("DEFAULT_REQUEST_HEADERS"))
        headers.setdefault("User-Agent", settings["USER_AGENT"] or None)
        return cls(headers, settings.getfloat("DOWNLOAD_TIMEOUT"))

    def process_request(self, request: Request) -> None:
        request.meta.setdefault("download_timeout", self._timeout_seconds)
        headers = request.headers
        for name, values in self._headers:
            # Not through Headers, which would normalise them again.
            dict.setdefault(headers, name, values.copy())


class StatsMiddleware:
    """The same stats as Scrapy's, without writing each request out a second time to measure it."""

    def __init__(self, stats: StatsCollector) -> None:
        self._add = stats.inc_value

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not crawler.settings.getbool("DOWNLOADER_STATS"):
            raise NotConfigured
        return cls(crawler.stats)

    def process_request(self, request: Request) -> None:
        self._add("downloader/request_count")
        self._add(f"downloader/request_method_count/{request.method}")
        self._add("downloader/request_bytes", len(request.url) + _size(request.headers) + len(request.body))

    def process_response(self, request: Request, response: Response) -> Response:
        self._add("downloader/response_count")
        self._add(f"downloader/response_status_count/{response.status}")
        self._add("downloader/response_bytes", _size(response.headers) + len(response.body))
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._add("downloader/exception_count")
        self._add(f"downloader/exception_type_count/{global_object_name(type(exception))}")


def _size(headers: Headers) -> int:
    """About that of the whole head: 17 stands for its first line, and 4 for each field's punctuation."""
    return 17 + sum([len(name) + len(value) + 4 for name, values in dict.items(headers) for value in values])
