"""Takes a scheduled request through the downloader, its callback and the pipelines, in one task.

The engine's own way costs five tasks and a dozen Deferreds a request, and gives no sign that a request is finished.
"""

import asyncio
import inspect
import logging
from collections.abc import AsyncIterator, Callable
from typing import Any, cast

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.log import logformatter_adapter
from scrapy.utils.spider import iterate_spider_output
from twisted.python.failure import Failure

from crawler.engine import hooks
from crawler.engine.downloader import Downloader
from crawler.frontier.frontier import Frontier
from crawler.frontier.sites.ticket import ItemSource, item_source

logger = logging.getLogger(__name__)


class Journeys:
    def __init__(self, crawler: Crawler, frontier: Frontier, next_request: Callable[[], Request | None]) -> None:
        self._crawler, self._frontier, self._next_request = crawler, frontier, next_request
        self._engine = engine = crawler.engine
        self._downloader, self._scraper = cast("Downloader", engine.downloader), engine.scraper
        self._slot = hooks.engine_slot(engine)
        self._wake = frontier.gate.wake_engine
        self._is_plain = not self._scraper.spidermw.middlewares and self._scraper.concurrent_items == 1
        self._loop = asyncio.get_running_loop()
        self._running: dict[Request, asyncio.Task[None]] = {}

    def start_next(self) -> bool:
        """The engine calls this until it is false, or until the downloader or the scraper is full."""
        if (request := self._next_request()) is None:
            self._crawler.signals.send_catch_log(signals.scheduler_empty)
            return False
        self._slot.add_request(request)
        self._downloader.active.add(request)
        self._running[request] = self._loop.create_task(self._run(request))
        return True

    async def _run(self, request: Request) -> None:
        ticket = self._frontier.tickets.get(request)
        item_source.set(ItemSource(ticket) if ticket else None)
        try:
            result = await self._download(request)
            if isinstance(result, Request):
                self._engine.crawl(result)
            else:
                with hooks.Scraping(self._scraper, result, request):
                    if self._is_plain and isinstance(result, Response):
                        await self._call_spider(result, request)
                    else:
                        await hooks.scrape(self._scraper, result, request)
                if ticket and ticket.follows_links:
                    await self._frontier.finish_with_others(request)
        except Exception:
            logger.exception("Error while handling %s", request)
        finally:
            self._running.pop(request, None)
            try:
                self._frontier.finish(request)
            finally:
                self._slot.remove_request(request)
                self._wake()

    async def _download(self, request: Request) -> Response | Request | Failure:
        crawler = self._crawler
        try:
            result = await self._downloader.fetch_now(request)
        except Exception:
            return Failure()  # type: ignore[no-untyped-call]
        finally:
            self._wake()
        if isinstance(result, Response):
            assert crawler.spider
            result.request = result.request or request
            if entry := crawler.logformatter.crawled(result.request, result, crawler.spider):
                logger.log(*logformatter_adapter(entry), extra={"spider": crawler.spider})
            crawler.signals.send_catch_log(
                signals.response_received, response=result, request=result.request, spider=crawler.spider
            )
        return result

    async def _call_spider(self, response: Response, request: Request) -> None:
        """With no spider middleware and one item at a time, there is nothing to chain or to run side by side."""
        assert response.request and self._crawler.spider
        callback = response.request.callback or hooks.default_callback(self._crawler.spider)
        try:
            output: Any = callback(response, **response.request.cb_kwargs)
            if inspect.isawaitable(output):
                output = await output
            output = output if type(output) is list else iterate_spider_output(output)
            if isinstance(output, AsyncIterator):
                async for each in output:
                    await self._take(each, response)
            else:
                for each in output:
                    await self._take(each, response)
        except Exception:
            self._scraper.handle_spider_error(Failure(), request, response)  # type: ignore[no-untyped-call]

    async def _take(self, output: object, response: Response) -> None:
        if isinstance(output, Request):
            self._engine.crawl(output)
        elif output is not None:
            await self._scraper.start_itemproc_async(output, response=response)
