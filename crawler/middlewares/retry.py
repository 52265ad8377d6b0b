"""Retries through the scheduler, so that each attempt waits for its site's back-off."""

import copy
import logging
from typing import Self

from msgspec.structs import replace
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.python import global_object_name
from scrapy.utils.response import response_status_message

from crawler.content.urls import host_of, parse_url
from crawler.frontier.frontier import Frontier
from crawler.frontier.sites.failures import as_scrapy_raises, transient_errors
from crawler.net.errors import CertificateError

# Projects filter and count these lines by Scrapy's name for them.
logger = logging.getLogger("scrapy.downloadermiddlewares.retry")


class RetryMiddleware:
    """Scrapy's retry settings, for requests that live in the store."""

    def __init__(self, crawler: Crawler) -> None:
        self._frontier, self._stats = Frontier.of(crawler), crawler.stats
        self._config = self._frontier.config
        self._errors = transient_errors(crawler.settings)
        self._priority_adjust = crawler.settings.getint("RETRY_PRIORITY_ADJUST")
        self._give_up_level = crawler.settings["RETRY_GIVE_UP_LOG_LEVEL"]

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Response | Request:
        if response.status in self._config.retry_http_codes:
            return self._retry(request, f"HTTP {response.status}", response_status_message(response.status)) or response
        fetch = self._frontier.fetches.get(request) if response.status == 404 else None
        if fetch and fetch.past.content and not fetch.details.attempts:
            # One failure is not a deletion.
            return self._retry(request, "HTTP 404", "", limit=1) or response
        return response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        # A refused certificate will be refused again.
        if not isinstance(exception, self._errors) or isinstance(exception, CertificateError):
            return None
        stock_error = type(as_scrapy_raises(exception))
        return self._retry(request, stock_error.__name__, global_object_name(stock_error))

    def _retry(self, request: Request, reason: str, stock_reason: str, limit: int | None = None) -> Request | None:
        """An ordinary spider also gets the log lines and stats of Scrapy's own middleware, with `stock_reason`."""
        meta, fetch = request.meta, self._frontier.fetches.get(request)
        if meta.get("dont_retry") or not self._config.retry_enabled or (fetch and fetch.refusal):
            return None
        site = self._config.sites.of(host_of(parse_url(request.url) or "http://-/"))
        attempts = fetch.details.attempts if fetch and fetch.record else meta.get("retry_times", 0)
        most = meta.get("max_retry_times")
        is_as_stock = self._frontier.plan.is_ordinary and stock_reason
        if attempts >= (limit or (site.retry_times if most is None else most)):
            self._stats.inc_value("retry/max_reached")
            if is_as_stock:
                level = meta.get("give_up_log_level") or self._give_up_level
                level = logging.getLevelNamesMapping()[level] if isinstance(level, str) else level
                logger.log(level, "Gave up retrying %s (failed %d times): %s", request, attempts + 1, stock_reason)
            return None
        self._stats.inc_value("retry/count")
        self._stats.inc_value(f"retry/reason_count/{reason}")
        if is_as_stock:
            self._stats.inc_value(f"retry/reason_count/{stock_reason}")
            logger.debug("Retrying %s (failed %d times): %s", request, attempts + 1, stock_reason)
        # Behind the site's other URLs, which show whether the fault is the page's or the server's.
        adjust = meta.get("priority_adjust", self._priority_adjust)
        if fetch and fetch.record:
            fetch.retry = replace(fetch.details, attempts=attempts + 1, priority=fetch.details.priority + adjust)
            if self._frontier.plan.is_ordinary:
                self._frontier.intake.live.keep_for_retry(fetch, _copy_for_retry(request, adjust))
            return request
        return request.replace(
            meta={**meta, "retry_times": attempts + 1}, priority=request.priority + adjust, dont_filter=True
        )


def _copy_for_retry(request: Request, priority_adjust: int) -> Request:
    """Not through a subclass's constructor, which may want other arguments."""
    again = copy.copy(request)
    Request.__init__(again, **{name: getattr(request, name) for name in Request.attributes})
    again.priority += priority_adjust
    return again
