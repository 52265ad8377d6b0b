"""Gathers pages for the store's near-duplicate index, so that look-ups go in batches."""

import asyncio

from crawler.errors import CrawlError, StoreUnavailable
from crawler.frontier.frontier import Frontier
from crawler.frontier.sites.failures import Interrupted
from crawler.store.base import Fingerprint, Match

_GATHER_SECONDS = 0.05
_RETRY_SECONDS = 0.5


class DuplicateIndex:
    """Finds a page's original in the store, or makes the page one."""

    def __init__(self, frontier: Frontier) -> None:
        self._threshold = frontier.config.near_duplicate_threshold
        self._gate = frontier.gate
        self._thread = frontier.thread
        self._sync = frontier.sync
        self._waiting: list[tuple[Fingerprint, asyncio.Future[Match | None]]] = []
        self._sender: asyncio.Task[None] | None = None

    def original_of(self, page: Fingerprint) -> asyncio.Future[Match | None]:
        """Fails with Interrupted if the crawl stops before the store has answered."""
        answer: asyncio.Future[Match | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((page, answer))
        if self._sender is None:
            self._sender = asyncio.create_task(self._send())
        return answer

    async def _send(self) -> None:
        while self._waiting:
            await asyncio.sleep(_GATHER_SECONDS if self._gate.downloads else 0)
            batch, self._waiting = self._waiting, []
            matches = await self._match([page for page, _ in batch])
            for number, (_, answer) in enumerate(batch):
                if answer.done():
                    continue
                if matches is None:
                    answer.set_exception(Interrupted("the store could not be asked for duplicates"))
                else:
                    answer.set_result(matches[number])
        self._sender = None

    async def _match(self, pages: list[Fingerprint]) -> list[Match | None] | None:
        while True:
            try:
                return await self._thread.call(lambda store: store.match(pages, self._threshold))
            except StoreUnavailable as error:
                self._sync.note_outage(error)
                if self._sync.stopping:
                    return None
                await asyncio.sleep(_RETRY_SECONDS)
            except CrawlError as error:
                self._sync.fail(error)
                return None
