"""Keeps the link graph for the strategies that need one, and rescores the queue from it now and then."""

import asyncio
import contextlib
import logging
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from crawler.errors import CrawlError
from crawler.frontier.queue.link_cache import Target
from crawler.frontier.sites.site import Site
from crawler.frontier.state.control import Control
from crawler.frontier.state.outbox import Outbox
from crawler.frontier.state.thread import StoreThread
from crawler.model import PRIORITY_STEP, Record
from crawler.policy.order import Graph, Strategy
from crawler.policy.order.graph import Keys, Scores
from crawler.store.base import GRAPH_LOG, Store

logger = logging.getLogger(__name__)

RESCORED = "rescored"  # in the store's meta: differs after `scrapy reorder` has rescored the queue

_FIRST_RESCORE_PAGES = 10
_GROWTH = 0.1
_PAGES_PER_READ = 5_000
_URLS_PER_WRITE = 5_000


def graph_entry(key: int, link_keys: Iterable[int]) -> bytes:
    """In the graph log: a page's key, then its links' keys, each as 8 bytes in little-endian order."""
    return np.array([key, *link_keys], "<i8").tobytes()


def graph_pages(entries: Iterable[bytes]) -> Iterator[tuple[int, Keys]]:
    for entry in entries:
        keys = np.frombuffer(entry, "<i8")
        yield int(keys[0]), keys[1:]


def priority_part(score: float) -> float:
    return round(score / PRIORITY_STEP) * PRIORITY_STEP


def scores_from_graph(graph: Graph, scores: Scores, records: Sequence[Record]) -> dict[int, float]:
    nodes = graph.index_of([record.key for record in records])
    return {
        record.key: priority_part(record.score) + float(scores[node])
        for record, node in zip(records, nodes, strict=True)
        if node >= 0 and record.depth
    }


class Ranking:
    """Logs each page's links, and scores the whole queue again when the graph has grown by a tenth."""

    def __init__(self, control: Control, outbox: Outbox, sites: dict[str, Site], thread: StoreThread) -> None:
        self._control = control
        self._outbox = outbox
        self._sites = sites
        self._thread = thread
        self._entries: list[bytes] = []
        self._pages_since = 0
        self._rescored: str | None = None
        self._running: asyncio.Task[None] | None = None

    def record(self, key: int, targets: Sequence[Target]) -> None:
        if self._control.strategy.needs_graph:
            self._outbox.appends[GRAPH_LOG].append(graph_entry(key, (each.key for each in targets if each.key)))
            self._pages_since += 1

    def rescore_if_grown(self) -> None:
        """Call after a batch was stored."""
        if self._rescored != (rescored := self._control.meta.get(RESCORED)):
            self._rescored = rescored
            self._refill_queues()
        strategy = self._control.strategy
        grown = self._pages_since >= max(_FIRST_RESCORE_PAGES, _GROWTH * len(self._entries))
        if grown and strategy.needs_graph and (self._running is None or self._running.done()):
            self._pages_since = 0
            self._running = asyncio.create_task(self._rescore(strategy))

    async def _rescore(self, strategy: Strategy) -> None:
        # An outage is reported by the sync loop, and the next rescoring makes up for this one.
        with contextlib.suppress(CrawlError):
            while more := await self._thread.call(lambda s: s.read_log(GRAPH_LOG, len(self._entries), _PAGES_PER_READ)):
                self._entries += more
            graph = await asyncio.to_thread(Graph.from_pages, graph_pages(self._entries))
            scores = await asyncio.to_thread(strategy.rescore, graph)
            queue = self._thread.store.scan_queue()

            def write_some(store: Store) -> bool:
                changes: dict[str, dict[int, float]] = {}
                count = 0
                while count < _URLS_PER_WRITE and (chunk := next(queue, None)):
                    changes.setdefault(chunk[0], {}).update(scores_from_graph(graph, scores, chunk[1]))
                    count += len(chunk[1])
                store.rescore(changes, sites_by_size=strategy.sites_by_size)
                return count >= _URLS_PER_WRITE

            while strategy is self._control.strategy and await self._thread.call(write_some):
                pass
            self._refill_queues()

    def _refill_queues(self) -> None:
        for site in self._sites.values():
            site.queue.stale = True

    def stop(self) -> None:
        if self._running:
            self._running.cancel()
