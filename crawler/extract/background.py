"""Keeps an Extractor's blocking calls off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from crawler.content.page import Page
from crawler.extract.extractor import Extractor
from crawler.extract.sandbox import MAX_PROCESSES

T = TypeVar("T")


class Background:
    """An extractor with threads of its own."""

    def __init__(self, extractor: Extractor) -> None:
        self.extractor = extractor
        # Not the loop's own pool, in which a slow PDF would hold up the archive's writes.
        self._threads = ThreadPoolExecutor(MAX_PROCESSES, "extraction")

    def run(self, method: Callable[[Page], T], page: Page) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, method, page)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self.extractor.close()
