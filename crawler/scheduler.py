"""Scrapy's scheduler interface, over the frontier."""

import contextlib
import logging
from typing import Self

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter
from scrapy.settings import SETTINGS_PRIORITIES
from scrapy.utils.defer import deferred_from_coro, ensure_awaitable
from scrapy.utils.misc import build_from_crawler, load_object
from twisted.internet.defer import Deferred

from crawler.config.ordinary import differences, has_own_filter, is_ordinary, stock_order
from crawler.console import show_errors_plainly
from crawler.content.urls import parse_url
from crawler.engine import hooks
from crawler.engine.visit import Visitor
from crawler.errors import CrawlError, InputError
from crawler.feeds.checks import can_run_again, check_appending, check_feeds, claim_feeds, configured_feeds
from crawler.feeds.claims import Claims
from crawler.feeds.flush import FeedFlusher
from crawler.feeds.resuming import feed_keys, keep_earlier_items
from crawler.frontier.frontier import Frontier
from crawler.frontier.jobs import attribute_hashes, has_own_folder
from crawler.frontier.queue.intake import WAS_QUEUED
from crawler.frontier.queue.requests import Unreadable, load_request
from crawler.frontier.sites.site import Fetch
from crawler.model import Kind
from crawler.net.handler import HttpHandler
from crawler.pages.delivery import current_delivery
from crawler.reasons import Reason, Refusal

logger = logging.getLogger(__name__)

_TRAP_MIDDLEWARE = "crawler.middlewares.traps.SessionIdMiddleware"


class Scheduler(BaseScheduler):
    """Two levels: which leased site may be asked now, then which of its URLs is best."""

    def __init__(self, crawler: Crawler, frontier: Frontier) -> None:
        self._crawler = crawler
        self._frontier = frontier
        self._own_filter: BaseDupeFilter | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        frontier = Frontier.existing(crawler)
        if frontier is None:
            show_errors_plainly()
            crawler.engine.spider = None  # see `_open`
            raise InputError(
                'crawler.scheduler.Scheduler needs the add-on, which sets it: use ADDONS = {"crawler.Addon": 0}'
            )
        return cls(crawler, frontier)

    def open(self, spider: Spider) -> Deferred[None]:
        return deferred_from_coro(self._open(spider))

    async def _open(self, spider: Spider) -> None:
        try:
            self._prepare(spider)
            await self._frontier.open(spider)
            if feeds := self._frontier.output.feeds:
                keep_earlier_items(self._crawler, feeds, self._frontier.plan.earlier_feeds)
        except CrawlError:
            # Or the engine would close what it has yet to open, with a traceback for each part.
            self._crawler.engine.spider = None
            Claims.of(self._crawler).release()
            raise
        if self._frontier.plan.is_ordinary:
            await self._open_own_filter()
            self._tell_differences()

    async def _open_own_filter(self) -> None:
        settings = self._crawler.settings
        if has_own_filter(settings):
            self._own_filter = own = build_from_crawler(load_object(settings["DUPEFILTER_CLASS"]), self._crawler)
            self._frontier.intake.is_filtered = True
            await ensure_awaitable(own.open())

    def _tell_differences(self) -> None:
        handler = hooks.handler_for(self._crawler.engine.downloader.handlers, "https")
        if self._frontier.greets:
            logger.warning("%s", differences(self._crawler.settings, uses_our_handler=isinstance(handler, HttpHandler)))

    def _prepare(self, spider: Spider) -> None:
        engine, frontier, self._spider = self._crawler.engine, self._frontier, spider
        if not hasattr(spider, "crawler"):  # its own `from_crawler` does not call Scrapy's
            spider.crawler = self._crawler
        frontier.output.feeds = FeedFlusher(self._crawler)
        self._guard_feeds(spider)
        frontier.plan.anew_if_finished = not _persists_by_choice(self._crawler)
        if prepare := getattr(spider, "prepare_frontier", None):
            prepare(frontier)
        elif not has_own_folder(frontier.config):
            frontier.plan.arguments = attribute_hashes(spider)
        if is_ordinary(spider):
            frontier.plan.is_ordinary, frontier.plan.default_order = True, stock_order(self._crawler.settings)
            frontier.picker.request_of = self._request_of
            frontier.robots.on_parsed = self._announce_robots
        frontier.gate.wake_engine = hooks.waker(engine)
        frontier.sync.is_seeding = lambda: hooks.is_starting(engine)
        learns_traps = frontier.is_web or not _is_switched_off(self._crawler, _TRAP_MIDDLEWARE)
        visitor = Visitor(self._crawler, frontier, self.next_request, learns_traps=learns_traps)
        hooks.start_requests_with(engine, visitor.start_next)
        hooks.on_closing(engine, frontier.begin_stop)
        hooks.finish_closing_before_stop(engine)

    def _guard_feeds(self, spider: Spider) -> None:
        crawler, output = self._crawler, self._frontier.output
        files = check_feeds(crawler, configured_feeds(crawler.settings) | output.later_feeds)
        claim_feeds(crawler, configured_feeds(crawler.settings), output.later_feeds)
        # Other projects' spiders add to a JSON or XML feed, as they do in Scrapy.
        is_ours = not is_ordinary(spider)
        if is_ours:
            check_appending(files)
        else:
            self._frontier.plan.feeds = feed_keys(crawler, configured_feeds(crawler.settings))
            self._frontier.plan.later_feeds = feed_keys(crawler, output.later_feeds)
        if not can_run_again(files, keeps_earlier_items=not is_ours):
            output.rerun += " with a new name for the feed"

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._close(reason))

    async def _close(self, reason: str) -> None:
        await self._frontier.close(reason)
        if self._own_filter is not None:
            await ensure_awaitable(self._own_filter.close(reason))

    def has_pending_requests(self) -> bool:
        return self._frontier.has_work

    def enqueue_request(self, request: Request) -> bool:
        fetch = self._frontier.fetches.get(request)
        if fetch and (fetch.retry or fetch.called_off):
            return True  # it goes back to the queue with its outcome
        if self._own_filter is not None and not request.dont_filter and self._own_filter.request_seen(request):
            self._own_filter.log(request, self._spider)
            return False
        is_new = self._add(request)
        self._crawler.stats.inc_value("scheduler/enqueued" if is_new else "dupefilter/filtered")
        return is_new

    def _add(self, request: Request) -> bool:
        delivery = current_delivery()
        return self._frontier.add_request(request, delivery.fetch if delivery else None)

    def next_request(self) -> Request | None:
        frontier = self._frontier
        if siteless := frontier.intake.in_memory.siteless:
            return siteless.popleft()
        while fetch := frontier.gate.next_fetch():
            try:
                request = fetch.request = fetch.request or self._build(fetch)
            except Unreadable as error:
                logger.warning("Skipping the stored request for %s: %s", fetch.url, error)
                frontier.picker.skip(fetch, Refusal(Reason.UNREADABLE_REQUEST, str(error)))
                frontier.gate.leave(fetch)
                continue
            request.meta[WAS_QUEUED] = True
            frontier.fetches[request] = fetch
            self._crawler.stats.inc_value("scheduler/dequeued")
            return request
        return None

    def _build(self, fetch: Fetch) -> Request:
        if fetch.details.kind == Kind.REQUEST:
            live = self._frontier.intake.live
            request = live.take_retry(fetch)
            if request is None:
                request = load_request(fetch.url, fetch.details.request, self._spider)
                live.restore(fetch, request)
            if fetch.details.attempts:
                request.meta["retry_times"] = fetch.details.attempts
            return request
        if build := getattr(self._spider, "request_for", None):
            return build(fetch)  # type: ignore[no-any-return]
        return Request(fetch.url, meta={"depth": fetch.depth})

    def _request_of(self, fetch: Fetch) -> Request | None:
        with contextlib.suppress(Unreadable):  # said when its turn comes
            fetch.request = fetch.request or self._build(fetch)
        return fetch.request

    async def _announce_robots(self, body: bytes, request: Request) -> None:
        parser = build_from_crawler(load_object(self._crawler.settings["ROBOTSTXT_PARSER"]), self._crawler, body)
        await self._crawler.signals.send_catch_log_async(signals.robots_parsed, robotparser=parser, request=request)


class TrialScheduler(Scheduler):
    """Keeps the very requests that it is given, since `scrapy shell` sets their callbacks afterwards."""

    def _add(self, request: Request) -> bool:
        intake, url = self._frontier.intake, parse_url(request.url)
        if url and current_delivery() is None:
            intake.trust_if_seed(request, url)
        is_new = request.dont_filter or intake.is_filtered or intake.in_memory.is_new(request)
        if is_new:
            intake.in_memory.add(request, url, None)
        return is_new

    def _tell_differences(self) -> None:
        """The crawl itself will."""


def _is_switched_off(crawler: Crawler, middleware: str) -> bool:
    middlewares = crawler.settings["DOWNLOADER_MIDDLEWARES"]
    return middleware in middlewares and middlewares[middleware] is None


def _persists_by_choice(crawler: Crawler) -> bool:
    """scrapy-redis's users expect seen URLs to outlast a run if they say so, and a RedisSpider is never finished."""
    chosen = (crawler.settings.getpriority("SCHEDULER_PERSIST") or 0) > SETTINGS_PRIORITIES["addon"]
    return chosen or hasattr(crawler.spider, "redis_key")
