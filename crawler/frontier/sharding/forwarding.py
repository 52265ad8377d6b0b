"""Puts each link into another part aside once, however many pages and runs meet it.

Invariant: a link is put aside before, or together with, the acknowledgement of the page that holds it.
"""

from abc import ABC, abstractmethod
from functools import cache

from crawler.content.urls import hash_key, host_of
from crawler.frontier.frontier import Frontier
from crawler.frontier.sharding.firewall import Firewall
from crawler.frontier.sharding.passing import Passed
from crawler.model import Details, Link, Status, lengthen, pack, unpack_details
from crawler.policy.shards import Shard
from crawler.reasons import Reason
from crawler.store.base import Store
from crawler.store.batch import Batch

_RECEIPT = pack(Details("*", reason=Reason.OTHER_SHARD))


class Forwarding(Firewall, ABC):
    """What the modes that keep a link for later have in common."""

    def __init__(self, frontier: Frontier, shard: Shard) -> None:
        super().__init__(frontier, shard)
        self._found: list[tuple[Passed, Link]] = []
        self._in_batch: list[tuple[Passed, Link]] = []
        self._is_idle = False  # the store has no work, and nothing is on its way there
        self._expects_more = True
        self._reads_seeds = frontier.sync.is_seeding
        frontier.sync.is_seeding = lambda: self._expects_more or self._reads_seeds()
        frontier.sync.before_batch.append(self._before_batch)
        frontier.sync.before_send.append(self._before_send)
        frontier.sync.after_batch.append(self._after_batch)

    @abstractmethod
    def _destination(self, passed: Passed) -> int:
        """A link is put aside once for each."""

    @abstractmethod
    def _put_aside(self, rows: list[str], batch: Batch) -> None:
        """Blocks, on the store's thread."""

    def _pass_on(self, passed: Passed, link: Link) -> None:
        self._found.append((passed, link))

    def _before_batch(self) -> None:
        self._in_batch, self._found = self._found, []

    def _before_send(self, store: Store, batch: Batch) -> None:
        @cache
        def url_of(host: str, key: int) -> str:
            record = store.lookup(host, key)
            return lengthen(unpack_details(record.details).location, host) if record else ""

        new: dict[tuple[str, int], str] = {}
        for passed, link in self._in_batch:
            # A receipt has a key of its own, so that the URL is still new here if it ever becomes this shard's.
            host, receipt = host_of(passed.url), hash_key(f"shard {self._destination(passed)} {link.key}")
            if store.lookup(host, receipt) is None:
                referrer = passed.referrer if link.parent is None else url_of(host, link.parent)
                new[host, receipt] = passed._replace(referrer=referrer).row()
        if new:
            self._put_aside(list(new.values()), batch)
        for host, receipt in new:
            batch.links.setdefault(host, []).append(Link(receipt, _RECEIPT, status=Status.SKIPPED))
        self._in_batch = []

    def _after_batch(self, batch: Batch) -> None:
        frontier = self._frontier
        owed = self._found or frontier.outbox.has_links or self._reads_seeds()
        self._is_idle = not (owed or frontier.sync.reply.active_sites)

    def _finish(self) -> None:
        self._expects_more = False
        self._frontier.sync.hurry()
