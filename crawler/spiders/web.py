"""The `web` spider: whole sites in, one item per page and a WARC archive out."""

from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from crawler.config.values import checked, flag
from crawler.content.item import Page, build_page
from crawler.content.similarity.minhash import text_signature
from crawler.errors import CrawlError, InputError
from crawler.frontier.frontier import Frontier
from crawler.frontier.queue.redirects import location_of
from crawler.frontier.sites.failures import Interrupted
from crawler.frontier.sites.ticket import Ticket
from crawler.model import Kind
from crawler.spiders import outward
from crawler.spiders.arguments import WebArguments
from crawler.spiders.assets import add_assets, reclaim_page
from crawler.spiders.extras import Extras
from crawler.spiders.sitemaps import Sitemaps
from crawler.spiders.web_settings import use_web_settings

_MAX_SEED_REFRESH_SECONDS = 10


class WebSpider(Spider):
    name = "web"
    guards_feeds = True  # refuse to add to a JSON or XML feed

    def __init__(self, name: str | None = None, **arguments: Any) -> None:
        super().__init__(name, **arguments)
        self.arguments = WebArguments.read(arguments, type(self))
        self._extras = Extras(self.arguments)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        # Not in `update_settings`, after which `scrapy crawl` puts the project's component tables back.
        use_web_settings(crawler.settings)
        if spider.arguments.continuous is not None:
            crawler.settings.set("RECRAWL_CONTINUOUS", spider.arguments.continuous, "cmdline")
        if spider.arguments.assets and not checked("WARC_ENABLED", crawler.settings["WARC_ENABLED"], flag):
            raise InputError("-a assets=true only adds to the archive, which WARC_ENABLED has turned off")
        return spider

    def prepare_frontier(self, frontier: Frontier) -> None:
        """Called by the scheduler before the crawl is joined."""
        self._frontier = frontier
        self._sitemaps = Sitemaps(frontier)
        self._extras.is_stopping = lambda: frontier.sync.stopping
        frontier.plan = self.arguments.plan(frontier.config, lambda: not self.crawler.crawling)
        frontier.robots.finds_sitemaps = frontier.leases.may_rest = True
        self.crawler.signals.connect(self._extras.close, signals.spider_closed)
        if self.arguments.external == "check":
            frontier.links.checks_external = True
            self.crawler.signals.connect(outward.stop_after_headers, signals.headers_received)

    async def start(self) -> AsyncIterator[Any]:
        try:
            await self._frontier.add_seeds(self.arguments.read_seeds(self.logger.warning))
        except CrawlError as error:
            self._frontier.fail(error)
        return
        yield

    def request_for(self, ticket: Ticket) -> Request:
        meta = {"verbatim_url": True, "depth": ticket.depth}
        request = Request(ticket.url, self.parse, errback=self.failed, meta=meta, dont_filter=True)
        if ticket.details.kind == Kind.CHECK:
            outward.make_light(request, ticket)
        elif self._extras.wanted and _gives_item(ticket):
            self._extras.prepare(ticket)
        return request

    async def parse(self, response: Response, **kwargs: Any) -> list[Page]:
        frontier = self._frontier
        assert response.request
        ticket = frontier.tickets[response.request]
        if (location := location_of(response)) is not None:
            ticket.error = frontier.redirects.follow(ticket, location)
            if frontier.revisits.has_moved(ticket):
                await frontier.duplicates.forget(ticket)
            is_news = ticket.error and ticket.error != ticket.past.error
            return self._page(ticket, response) if is_news and _gives_item(ticket) else []
        if ticket.details.kind == Kind.CHECK:
            return self._page(ticket, response) if outward.is_news(ticket, response) else []
        if ticket.reading is None:
            await frontier.inspection.inspect_with_others(ticket, response)
        if ticket.details.kind == Kind.ASSET:
            reclaim_page(frontier, ticket, response)
        if self._sitemaps.take(ticket, response):
            return []
        try:
            return await self._read(ticket, response)
        except Interrupted:
            ticket.interrupted = True
            return []

    async def _read(self, ticket: Ticket, response: Response) -> list[Page]:
        frontier, extras, reading, fields = self._frontier, self._extras, ticket.reading, None
        if reading and (extras.wanted or reading.kind == "pdf") and _gives_item(ticket):
            fields = await extras.read(ticket, reading)
        change = frontier.revisits.compare(ticket, response, fields)
        if self.arguments.assets and change in ("new", "changed"):
            add_assets(frontier, ticket)
        if not _gives_item(ticket):
            return []
        if change == "unchanged" and ticket.past.duplicate_of and await frontier.duplicates.lost_original(ticket):
            change = ticket.facts["change"] = "changed"
        if change in ("new", "changed"):
            await self._study(ticket, change)
        elif change == "unchanged" and not frontier.config.recrawl_unchanged_items:
            return []
        elif change is None and (ticket.past.content or ticket.past.status == response.status):
            return []  # an error is no change, and one that was reported is no news
        return self._page(ticket, response, await extras.describe(reading) if extras.wanted else None)

    async def _study(self, ticket: Ticket, change: str) -> None:
        frontier, document = self._frontier, ticket.reading and ticket.reading.document
        frontier.inspection.sign(ticket)
        if not document and ticket.reading and ticket.reading.text:
            ticket.signature, ticket.reindex = text_signature(ticket.reading.text), True
        if change == "changed":
            await frontier.revisits.describe_change(ticket, self._extras.read_earlier_pdf)
        if ticket.site.config.cloaking_detection:
            await frontier.inspection.check_cloaking(ticket)
        if document and not ticket.depth:
            # Only a seed's feeds: many sites have one for the comments on every page.
            self._sitemaps.add_feeds(ticket, document.feeds)
            if document.refresh and document.refresh[0] <= _MAX_SEED_REFRESH_SECONDS:
                frontier.redirects.widen_scope(document.refresh[1])

    def failed(self, failure: Failure) -> list[Page]:
        ticket = self._frontier.tickets[failure.request]  # type: ignore[attr-defined]
        if ticket.refusal or ticket.past.content or not _gives_item(ticket):
            return []
        if ticket.details.kind == Kind.CHECK and ticket.past.error and not ticket.past.status:
            return []
        return self._page(ticket, None)

    def _page(self, ticket: Ticket, response: Response | None, described: dict[str, Any] | None = None) -> list[Page]:
        status, reading = response.status if response else None, ticket.reading
        flags = [*ticket.past.flags, *["noindex"] * bool(reading and reading.noindex)]
        if reading and reading.problems:
            flags.append("extraction_failed")
        if ticket.details.kind == Kind.CHECK:
            flags.append("external")
        ticket.facts.update(
            id=f"{ticket.record.key if ticket.record else 0:016x}",
            depth=ticket.depth,
            referrer=ticket.referrer,
            redirects=list(ticket.details.redirects),
            seconds=None if ticket.seconds is None else round(ticket.seconds, 4),
            error=ticket.error or (f"HTTP {status}" if status and status >= 400 else None),
            flags=flags,
        )
        page = build_page(ticket.url, status, ticket.fetched_at, reading, ticket.facts)
        if self._extras.wanted:
            self._extras.complete(page, ticket, described)
        if reading:
            reading.document = None  # ten times the page's size, while the item may wait in a pipeline
        return [page]


def _gives_item(ticket: Ticket) -> bool:
    return ticket.details.kind not in (Kind.SITEMAP, Kind.ASSET)
