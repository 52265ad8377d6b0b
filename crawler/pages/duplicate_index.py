"""Gathers pages for the store's near-duplicate index, so that look-ups go in batches."""

import asyncio

from crawler.content.similarity.minhash import text_signature
from crawler.errors import CrawlError, StoreUnavailable
from crawler.frontier.commit.sync import Sync
from crawler.frontier.sites.failures import Interrupted
from crawler.frontier.sites.gate import Gate
from crawler.frontier.sites.ticket import Ticket
from crawler.frontier.state.thread import StoreThread
from crawler.store.base import Fingerprint, Match

_GATHER_SECONDS = 0.05
_RETRY_SECONDS = 0.5


class DuplicateIndex:
    def __init__(self, threshold: float, gate: Gate, thread: StoreThread, sync: Sync) -> None:
        self._threshold, self._gate, self._thread, self._sync = threshold, gate, thread, sync
        self._waiting: list[tuple[Fingerprint, asyncio.Future[Match | None]]] = []
        self._sender: asyncio.Task[None] | None = None

    def original_of(self, page: Fingerprint) -> asyncio.Future[Match | None]:
        """Fails with Interrupted if the crawl stops before the store has answered."""
        answer: asyncio.Future[Match | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((page, answer))
        if self._sender is None:
            self._sender = asyncio.create_task(self._send())
        return answer

    async def forget(self, ticket: Ticket) -> None:
        await self._look_up_again(ticket, None)

    async def lost_original(self, ticket: Ticket) -> bool:
        """For an unchanged duplicate: true if no page is like it any more, so that it has become an original."""
        reading, site, signature = ticket.reading, ticket.site, None
        if reading is None or reading.text is None:
            return False
        if site.config.near_duplicate_detection:
            signature = site.judge.read(reading.document) if reading.document else text_signature(reading.text)
        if match := await self._look_up_again(ticket, signature):
            ticket.past.duplicate_of = match.url
            return False
        ticket.past.duplicate_of, ticket.past.similarity = "", 0.0
        return not ticket.interrupted

    async def _look_up_again(self, ticket: Ticket, signature: bytes | None) -> Match | None:
        assert ticket.record
        try:
            return await self.original_of(Fingerprint(ticket.record.key, ticket.url, signature))
        except Interrupted:
            ticket.interrupted = True
            return None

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
