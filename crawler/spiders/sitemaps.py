"""Sitemaps and feeds: recognised by their bytes, they give links and no item."""

import logging
import time
from collections.abc import Iterable

from scrapy.http import Response

from crawler.content.sitemaps import Sitemap, parse_sitemap
from crawler.frontier.frontier import Frontier
from crawler.frontier.queue.robots_fetcher import GUESSED_SITEMAP
from crawler.frontier.sites.ticket import Ticket
from crawler.model import Kind, Link
from crawler.policy.recrawl import plausible_lastmod
from crawler.policy.recrawl.history import stamped_on_request

logger = logging.getLogger(__name__)

MAX_SITEMAP_BYTES = 50 * 1024 * 1024  # the protocol's own limit, once decompressed
MAX_NESTING = 5


class Sitemaps:
    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier

    def add_feeds(self, ticket: Ticket, urls: Iterable[str]) -> None:
        links = self._frontier.links
        wanted = [url for url in urls if links.refuse(url, links.target(url).host, 1, Kind.PAGE) is None]
        links.add_beside(ticket, wanted, Kind.SITEMAP)

    def take(self, ticket: Ticket, response: Response) -> bool:
        """True if the reply was dealt with here."""
        reading, details = ticket.reading, ticket.details
        expected = details.kind == Kind.SITEMAP
        if reading is None or details.kind in (Kind.ASSET, Kind.CHECK):
            return False
        if expected and reading.document and self._is_page_after_all(ticket):
            details.kind = Kind.PAGE
            self._frontier.inspection.inspect(ticket, response)
            return False
        possible = reading.kind == "feed" or expected or (not ticket.depth and _is_list_of_urls(reading.body))
        sitemap = possible and reading.body and parse_sitemap(reading.body, ticket.url, MAX_SITEMAP_BYTES)
        if not sitemap and not expected and not (response.status == 304 and ticket.past.is_sitemap):
            return False
        details.kind, ticket.past.is_sitemap, reading.document, reading.text = Kind.SITEMAP, True, None, None
        ticket.snapshot = None
        if self._frontier.revisits.compare(ticket, response) != "unchanged" and sitemap:
            self._queue(ticket, sitemap)
        return True

    def _is_page_after_all(self, ticket: Ticket) -> bool:
        """A page that robots.txt calls a sitemap has taken that page's place in the frontier."""
        first_url = (*ticket.details.redirects, ticket.url)[0]
        if ticket.url.endswith(GUESSED_SITEMAP) and first_url.endswith(GUESSED_SITEMAP):
            return False
        return self._frontier.links.refuse(ticket.url, ticket.site.host, 0, Kind.PAGE) is None

    def _queue(self, ticket: Ticket, sitemap: Sitemap) -> None:
        links, strategy, now = self._frontier.links, self._frontier.control.strategy, time.time()
        is_index = sitemap.kind == "index"
        if is_index and ticket.depth >= MAX_NESTING:
            logger.warning("Sitemap indexes are nested more than %d deep at %s", MAX_NESTING, ticket.url)
            return
        source = links.source(ticket, len(sitemap.entries), depth=0)
        urls = [entry.url for entry in sitemap.entries]
        scores = strategy.score_links(source, urls, [""] * len(urls) * strategy.needs_anchors)
        trusted = not stamped_on_request([entry.lastmod for entry in sitemap.entries], ticket.fetched_at)
        kind = Kind.SITEMAP if is_index else Kind.PAGE
        # What is new in a feed is news, and goes first.
        priority = int(bool(ticket.changed) and sitemap.kind in ("rss", "atom"))
        for entry, score in zip(sitemap.entries, scores, strict=True):
            link = Link(0, b"", ticket.depth + 1 if is_index else 1, score=score)
            if trusted and entry.lastmod and plausible_lastmod(entry.lastmod, now):
                link.modified_at = min(entry.lastmod, now)
            links.offer(ticket, links.target(entry.url), link, priority=priority, kind=kind)


def _is_list_of_urls(body: bytes) -> bool:
    start = body[:2000].removeprefix(b"\xef\xbb\xbf")
    words = start.split()[: None if len(body) <= 2000 else -1]
    return start.startswith(b"\x1f\x8b") or (
        bool(words) and all(w.startswith((b"http://", b"https://")) for w in words)
    )
