"""Links into other parts wait in a log in the store, and are followed once the shard's own are done."""

import asyncio
import contextlib

from crawler.errors import StoreUnavailable
from crawler.frontier.frontier import Frontier
from crawler.frontier.sharding.forwarding import Forwarding
from crawler.frontier.sharding.passing import Passed, admit
from crawler.frontier.sites.site import Fetch
from crawler.model import PRIORITY_STEP, Details, Link, pack, unpack_details
from crawler.policy.shards import Shard
from crawler.reasons import Refusal
from crawler.store.base import Store
from crawler.store.batch import Batch

_LOG = "crossover"
_CURSOR = "crossover_read"  # in the store's meta
_LINKS_PER_READ = 5_000
_LOOK_SECONDS = 0.1
_GUEST_PRIORITY = -100


class Crossover(Forwarding):
    """The mode in which a shard follows links into other parts itself, last."""

    def __init__(self, frontier: Frontier, shard: Shard) -> None:
        super().__init__(frontier, shard)
        self._is_crossing = False

    def _destination(self, passed: Passed) -> int:
        return self._shard.number

    def _put_aside(self, rows: list[str], batch: Batch) -> None:
        batch.appends[_LOG] = [row.encode() for row in rows]

    def _divert(self, url: str, host: str, link: Link) -> bool:
        if not self._is_crossing:
            return super()._divert(url, host, link)
        details = unpack_details(link.details)
        if self._shard.owner(url, host) != self._shard.number and details.priority > _GUEST_PRIORITY / 2:
            # Own pages that turn up later still go first.
            details.priority += _GUEST_PRIORITY
            link.details, link.score = pack(details), link.score + _GUEST_PRIORITY * PRIORITY_STEP
        return False

    def _refuse(self, host: str, link: Link, details: Details, owner: int) -> None:
        """It is only put off."""

    def _disown(self, fetch: Fetch) -> Refusal | None:
        return None

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            with contextlib.suppress(StoreUnavailable):  # the sync loop reports it
                if self._is_idle and not await self._queue_some():
                    # A continuous crawl begins its next round with its own part again.
                    self._is_crossing = False
                    if not self._frontier.clock.continuous:
                        return self._finish()

    async def _queue_some(self) -> bool:
        def read(store: Store) -> tuple[int, list[bytes]]:
            start = int(store.meta().get(_CURSOR, 0))
            return start, store.read_log(_LOG, start, _LINKS_PER_READ)

        frontier = self._frontier
        start, rows = await frontier.call_store(read)
        if not rows:
            return False
        self._is_crossing, self._is_idle = True, False
        for passed in filter(None, (Passed.from_row(row.decode()) for row in rows)):
            admit(frontier, passed)
        await frontier.stored()
        await frontier.call_store(lambda store: store.set_meta({_CURSOR: str(start + len(rows))}))
        return True
