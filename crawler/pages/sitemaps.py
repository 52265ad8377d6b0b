"""Sitemaps and feeds: recognised by their bytes, they give links and no item."""

import logging

from msgspec.structs import replace
from scrapy.http import Response

from crawler.content.page import Page
from crawler.content.sitemaps import parse_sitemap
from crawler.frontier.commit.outcome import Report
from crawler.frontier.queue.links import Links
from crawler.frontier.sites.site import Fetch
from crawler.model import Kind
from crawler.pages.compare import compare

logger = logging.getLogger(__name__)

MAX_SITEMAP_BYTES = 50 * 1024 * 1024  # the protocol's own limit, once decompressed
MAX_NESTING = 5
_SNIFFED_BYTES = 2000


def read_sitemap(links: Links, fetch: Fetch, response: Response, page: Page, report: Report) -> Report | None:
    """Queues the entries, unless they are as they were. None if the reply is no sitemap, and was not meant to be."""
    if report.kind == Kind.ASSET:
        return None
    expected = report.kind == Kind.SITEMAP
    possible = expected or page.format == "feed" or (not fetch.depth and _is_list_of_urls(page.body))
    sitemap = parse_sitemap(page.body, fetch.url, MAX_SITEMAP_BYTES) if possible and page.body else None
    if not (sitemap or expected or (response.status == 304 and report.past.is_sitemap)):
        return None
    as_bytes = replace(page, document=None, text=None)
    change, past = compare(as_bytes, response, replace(report.past, is_sitemap=True), fetch.site.config)
    if sitemap and change and change.name != "unchanged":
        if sitemap.kind == "index" and fetch.depth >= MAX_NESTING:
            logger.warning("Sitemap indexes are nested more than %d deep at %s", MAX_NESTING, fetch.url)
        else:
            # What is new in a feed is news, and goes first.
            is_news = change.differs and sitemap.kind in ("rss", "atom")
            links.add_sitemap(fetch, sitemap, priority=1 if is_news else 0)
    return replace(report, kind=Kind.SITEMAP, change=change, past=past)


def _is_list_of_urls(body: bytes) -> bool:
    start = body[:_SNIFFED_BYTES].removeprefix(b"\xef\xbb\xbf")
    if start.startswith(b"\x1f\x8b"):
        return True
    words = start.split() if len(body) <= _SNIFFED_BYTES else start.split()[:-1]
    return bool(words) and all(word.startswith((b"http://", b"https://")) for word in words)
