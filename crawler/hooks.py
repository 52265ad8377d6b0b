"""Every use of the engine's private parts. tests/test_hooks.py fails if a Scrapy release moves them."""

from collections.abc import Callable
from typing import Any

from scrapy import Request
from scrapy.core.downloader.handlers import DownloadHandlers
from scrapy.core.downloader.middleware import DownloaderMiddlewareManager
from scrapy.core.engine import ExecutionEngine


def _slot(engine: ExecutionEngine) -> Any:
    return engine._slot


def waker(engine: ExecutionEngine) -> Callable[[], None]:
    """An idle engine would otherwise ask the scheduler only every five seconds."""
    nextcall = _slot(engine).nextcall
    return nextcall.schedule  # type: ignore[no-any-return]


def on_request_finished(engine: ExecutionEngine, listener: Callable[[Request], None]) -> None:
    """No signal says that a request, its callback and the pipelines of its items are all done."""
    slot = _slot(engine)
    remove_request = slot.remove_request

    def finished(request: Request) -> None:
        try:
            listener(request)
        finally:
            remove_request(request)

    slot.remove_request = finished


def on_closing(engine: ExecutionEngine, listener: Callable[[], None]) -> None:
    """No signal says that the engine has begun to wait for its last requests."""
    slot = _slot(engine)
    close = slot.close

    async def closing() -> None:
        listener()
        await close()

    slot.close = closing


def is_starting(engine: ExecutionEngine) -> bool:
    """Whether the spider's `start` may yield more."""
    return engine._start is not None


def handler_for(handlers: DownloadHandlers, scheme: str) -> object:
    return handlers._get_handler(scheme)


def middleware_methods(manager: DownloaderMiddlewareManager, name: str) -> list[Callable[..., Any]]:
    """In calling order, with the `spider` argument supplied to those that still want it."""

    def with_spider(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda **arguments: method(**arguments, spider=manager._spider)

    return [
        with_spider(method) if method in manager._mw_methods_requiring_spider else method
        for method in manager.methods[name]
        if method is not None
    ]
