"""Retries through the scheduler, so that each attempt waits for its site's back-off."""

from typing import Self

from msgspec.structs import replace
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.content.urls import host_of, parse_url
from crawler.frontier.frontier import Frontier
from crawler.frontier.sites.failures import transient_errors


class RetryMiddleware:
    """Scrapy's retry settings, for requests that live in the store."""

    def __init__(self, crawler: Crawler) -> None:
        self._frontier, self._stats = Frontier.of(crawler), crawler.stats
        self._config = self._frontier.config
        self._errors = transient_errors(crawler.settings)
        self._priority_adjust = crawler.settings.getint("RETRY_PRIORITY_ADJUST")

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Response | Request:
        if response.status in self._config.retry_http_codes:
            return self._retry(request, f"HTTP {response.status}") or response
        fetch = self._frontier.fetches.get(request) if response.status == 404 else None
        if fetch and fetch.past.content and not fetch.details.attempts:
            # One failure is not a deletion.
            return self._retry(request, "HTTP 404", limit=1) or response
        return response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        return self._retry(request, type(exception).__name__) if isinstance(exception, self._errors) else None

    def _retry(self, request: Request, reason: str, limit: int | None = None) -> Request | None:
        meta, fetch = request.meta, self._frontier.fetches.get(request)
        if meta.get("dont_retry") or not self._config.retry_enabled or (fetch and fetch.refusal):
            return None
        site = self._config.sites.of(host_of(parse_url(request.url) or "http://-/"))
        attempts = fetch.details.attempts if fetch and fetch.record else meta.get("retry_times", 0)
        if attempts >= (limit or meta.get("max_retry_times", site.retry_times)):
            self._stats.inc_value("retry/max_reached")
            return None
        self._stats.inc_value("retry/count")
        self._stats.inc_value(f"retry/reason_count/{reason}")
        if fetch and fetch.record:
            # Behind the site's other URLs, which show whether the fault is the page's or the server's.
            priority = fetch.details.priority + meta.get("priority_adjust", self._priority_adjust)
            fetch.retry = replace(fetch.details, attempts=attempts + 1, priority=priority)
            return request
        return request.replace(meta={**meta, "retry_times": attempts + 1}, dont_filter=True)
