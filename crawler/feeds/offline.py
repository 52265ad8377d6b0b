"""Writes items to the configured feeds without a crawl, with the same formats, storages and options."""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter

from crawler.errors import CrawlError
from crawler.feeds.checks import check_appending, check_feeds, claim_feeds, configured_feeds
from crawler.feeds.claims import Claims
from crawler.feeds.flush import FeedFlusher

_ITEMS_PER_FLUSH = 200


class OfflineFeeds:
    """Drives Scrapy's feed exporter by itself, for items that come from no running crawl."""

    def __init__(self, crawler: Crawler) -> None:
        """Refuses a feed that cannot work, and opens none yet."""
        self._feeds = configured_feeds(crawler.settings)
        check_appending(check_feeds(crawler, self._feeds))
        self._crawler = crawler
        self._exporter = FeedExporter.from_crawler(crawler)
        self._flusher = FeedFlusher(crawler, self._exporter)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Refuses a feed that a live run is writing, and keeps other runs away meanwhile."""
        try:
            claim_feeds(self._crawler, self._feeds)
            yield
        finally:
            Claims.of(self._crawler).release()

    def write(self, items: Iterable[Any]) -> int:
        """Returns the number of items, once they are all stored."""
        # The flusher reports a feed's failure in one line, where Scrapy would log a traceback.
        logging.getLogger(FeedExporter.__module__).setLevel(logging.CRITICAL)
        try:
            return asyncio.run(self._write(items))
        except BrokenPipeError as error:
            if len(self._feeds) == 1:
                raise
            raise CrawlError(f"{error.strerror}, so the other feeds are incomplete") from error
        except OSError as error:
            raise CrawlError(str(error.strerror or error)) from error

    async def _write(self, items: Iterable[Any]) -> int:
        spider, count = self._crawler.spider, 0
        assert spider
        self._exporter.open_spider(spider)
        self._crawler.crawling = True  # to a remote storage, false means that the user will not wait
        try:
            for count, item in enumerate(items, 1):
                self._exporter.item_scraped(item, spider)
                await asyncio.sleep(0)  # lets a full batch be stored, and Ctrl-C be seen
                if count % _ITEMS_PER_FLUSH == 0:
                    self._flusher.flush()
        except BaseException:
            self._crawler.crawling = False
            raise
        finally:
            await self._exporter.close_spider(spider)
        self._flusher.flush()
        return count

    def paths(self) -> list[str]:
        return self._flusher.paths()
