"""Keeps a spider's `start` from running ahead of the store."""

from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawler.frontier.frontier import Frontier

_REQUESTS_PER_BATCH = 1_000


class StartMiddleware:
    """A busy engine reads `start` without a pause: a long one would fill memory, and let the leases expire."""

    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if hasattr(crawler.spider, "prepare_frontier"):
            raise NotConfigured  # it sends its seeds in batches itself
        return cls(Frontier.of(crawler))

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        count = 0
        async for each in start:
            yield each
            count += 1
            if count % _REQUESTS_PER_BATCH == 0:
                await self._frontier.stored()
