"""Every use of the engine's private parts. Any test of a whole crawl fails if a Scrapy release moves them."""

import asyncio
import contextvars
import functools
from collections.abc import Awaitable, Callable
from typing import Any

from scrapy import Request, Spider
from scrapy.core.downloader import Downloader, Slot
from scrapy.core.downloader.handlers import DownloadHandlers
from scrapy.core.downloader.middleware import DownloaderMiddlewareManager
from scrapy.core.engine import ExecutionEngine
from scrapy.core.scraper import Scraper
from scrapy.exceptions import CloseSpider
from scrapy.http import Response
from twisted.python.failure import Failure


def engine_slot(engine: ExecutionEngine) -> Any:
    return engine._slot


def waker(engine: ExecutionEngine) -> Callable[[], None]:
    """An idle engine would otherwise ask the scheduler only every five seconds."""
    loop, context, is_due = asyncio.get_running_loop(), contextvars.copy_context(), False

    def run() -> None:
        nonlocal is_due
        is_due = False
        engine._start_scheduled_requests()

    def wake() -> None:
        nonlocal is_due
        if not is_due:
            is_due = True
            # In a context of its own, so that new requests inherit nothing from the one that woke the engine.
            loop.call_soon(run, context=context)

    return wake


def start_requests_with(engine: ExecutionEngine, start_next: Callable[[], bool]) -> None:
    vars(engine)["_start_scheduled_request"] = start_next


def scraper_slot(engine: ExecutionEngine) -> Any:
    """Its `active` requests and their `active_size` hold the engine back, and keep the spider open."""
    return engine.scraper.slot


def scrape(scraper: Scraper, result: Response | Failure, request: Request) -> Awaitable[None]:
    """The spider middlewares, the callback or errback, and the pipelines."""
    return scraper._scrape(result, request)


def on_lost_output(scraper: Scraper, listener: Callable[[BaseException], None]) -> None:
    """The task that passes a callback's item or request on would die of such an error, and tell nobody."""
    process = scraper._process_spidermw_output_async

    async def watched(output: Any, response: Response | Failure) -> None:
        try:
            await process(output, response)
        except (Exception, asyncio.CancelledError) as error:
            if is_being_cancelled():
                raise
            listener(error)

    vars(scraper)["_process_spidermw_output_async"] = watched


def on_close_spider_raised(scraper: Scraper, listener: Callable[[], None]) -> None:
    """No signal says that a callback has raised CloseSpider."""
    handle = scraper.handle_spider_error

    def watched(failure: Failure, request: Request, response: Response | Failure) -> None:
        if isinstance(failure.value, CloseSpider):
            listener()
        handle(failure, request, response)

    vars(scraper)["handle_spider_error"] = watched


def on_pipeline_close_failed(scraper: Scraper, listener: Callable[[Exception], None]) -> None:
    """The engine only logs this."""
    close = scraper.close_spider_async

    async def watched() -> None:
        try:
            await close()
        except Exception as error:
            listener(error)
            raise

    vars(scraper)["close_spider_async"] = watched


def is_being_cancelled() -> bool:
    """False if a CancelledError only came from something that the task awaited."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


def on_closing(engine: ExecutionEngine, listener: Callable[[], None]) -> None:
    """No signal says that the engine has begun to wait for its last requests."""
    slot = engine_slot(engine)
    close = slot.close

    async def closing() -> None:
        listener()
        await close()

    slot.close = closing


def finish_closing_before_stop(engine: ExecutionEngine) -> None:
    """Ctrl-C while the spider is closing would end the process at once, with the feeds still open."""
    slot, closed = engine_slot(engine), asyncio.Event()
    stop, on_closed = engine.stop_async, engine._spider_closed_callback

    def note_closed(spider: Spider) -> Any:
        closed.set()
        return on_closed(spider)

    async def stop_when_closed() -> None:
        if slot.closing is not None:
            await closed.wait()
        await stop()

    vars(engine).update(stop_async=stop_when_closed, _spider_closed_callback=note_closed)


def is_starting(engine: ExecutionEngine) -> bool:
    """Whether the spider's `start` may yield more."""
    return engine._start is not None


def download_slot(downloader: Downloader, request: Request) -> tuple[str, Slot]:
    """With its key. It is made on first need, as DOWNLOAD_SLOTS and AutoThrottle say, and dropped when long idle."""
    return downloader._get_slot(request)


def handler_for(handlers: DownloadHandlers, scheme: str) -> object:
    return handlers._get_handler(scheme)


def middleware_methods(manager: DownloaderMiddlewareManager, name: str) -> list[Callable[..., Any]]:
    """In calling order, with the `spider` argument supplied to those that still want it."""

    def with_spider(method: Callable[..., Any]) -> Callable[..., Any]:
        return functools.wraps(method)(lambda **arguments: method(**arguments, spider=manager._spider))

    methods = filter(None, manager.methods[name])
    return [with_spider(method) if method in manager._mw_methods_requiring_spider else method for method in methods]
