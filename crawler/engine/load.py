"""Bounds the decompressed replies that are being read, or are in a callback or a pipeline."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from scrapy import Request
from scrapy.core.scraper import Slot
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from crawler.engine import hooks
from crawler.net.budget import SMALL_BYTES

# The callbacks that take up the room may be waiting for the very reply that waits for it.
_MAX_STANDSTILL_SECONDS = 30.0
_LARGE_BYTES = 1_000_000


class ScraperLoad:
    """Past SCRAPER_SLOT_MAX_ACTIVE_SIZE, Scrapy only starts no request. Here the replies that have come wait too."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._small_line = asyncio.Lock()
        self._large_line = asyncio.Lock()
        self._freed = asyncio.Event()
        self._large_bytes = 0

    async def wait_for_room(self, response: Response) -> None:
        """Call while it is still compressed. Large replies get half of the room, so that they hold up no others."""
        slot = hooks.scraper_slot(self._crawler.engine)

        def is_full_of_large() -> bool:
            return self._large_bytes > 0 and self._large_bytes + len(response.body) > slot.max_active_size / 2

        if len(response.body) > SMALL_BYTES:
            await self._wait(self._large_line, lambda: is_full_of_large() or slot.needs_backout())
        else:
            await self._wait(self._small_line, slot.needs_backout)

    async def _wait(self, line: asyncio.Lock, is_full: Callable[[], bool]) -> None:
        async with line:
            with contextlib.suppress(TimeoutError):
                while is_full():
                    await self._next_release()

    async def _next_release(self) -> None:
        async with asyncio.timeout(_MAX_STANDSTILL_SECONDS):
            await self._freed.wait()

    @contextlib.contextmanager
    def counting(self, result: Response | Failure, request: Request) -> Iterator[None]:
        slot = hooks.scraper_slot(self._crawler.engine)
        size = max(len(result.body) if isinstance(result, Response) else 0, Slot.MIN_RESPONSE_SIZE)
        large = size if size > _LARGE_BYTES else 0
        slot.active.add(request)
        slot.active_size += size
        self._large_bytes += large
        try:
            yield
        finally:
            slot.active.discard(request)
            slot.active_size -= size
            self._large_bytes -= large
            freed, self._freed = self._freed, asyncio.Event()
            freed.set()
