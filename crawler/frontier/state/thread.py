"""Invariant: the event loop never waits for a store to be free or to answer."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from crawler.store.base import Store

T = TypeVar("T")

# SQLite gives up the interpreter lock at every row, and would wait behind a busy event loop to get it back each time.
# Standing aside for this long costs the loop only the time that the store's work needs anyway.
# It must outlast a large batch on a slow core: the next batch would be larger still.
_STAND_ASIDE_SECONDS = 0.25


class StoreThread:
    """Makes a store's calls one at a time, in order."""

    store: Store  # set once it is open

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "store")
        self._slow_calls = 0
        self._is_closed = False

    async def call(self, work: Callable[[Store], T]) -> T:
        try:
            future = self._executor.submit(work, self.store)
        except RuntimeError as error:
            # `scrapy shell` exits with its event loop still running, and Python then shuts the executor down.
            if "shutdown" in str(error) and not self._is_closed:
                await asyncio.Event().wait()
            raise
        if self.store.in_process and not self._slow_calls and wait([future], _STAND_ASIDE_SECONDS).done:
            await asyncio.sleep(0)
            return future.result()
        self._slow_calls += 1
        try:
            return await asyncio.wrap_future(future)
        finally:
            self._slow_calls -= 1

    def close(self) -> None:
        self._is_closed = True
        self._executor.submit(self.store.close)
        self._executor.shutdown(wait=not self._slow_calls)
