"""A site while this worker holds its lease."""

import asyncio
import math
from collections import deque
from dataclasses import dataclass
from functools import lru_cache

from crawler.config import SiteConfig
from crawler.frontier.sites.ticket import Ticket
from crawler.frontier.state.stored import SiteState, unpack_site_state
from crawler.model import PRIORITY_STEP, Ack, Record, pack
from crawler.policy.order import rounds_over_share
from crawler.policy.robots import Robots
from crawler.policy.waste.site import Detectors, SiteJudge
from crawler.store.batch import Lease, Refill

_MIRROR_STEPS = 1_000
_CAREFUL_PAGES = 16


@lru_cache(maxsize=1024)
def detectors_of(config: SiteConfig) -> Detectors:
    return Detectors(
        session_ids=config.session_id_detection,
        url_limits=config.url_limits,
        low_yield=config.low_yield_detection,
        soft_404=config.soft_404_detection,
        spam=config.spam_detection,
        mirrors=config.mirror_detection,
        max_url_length=config.urllength_limit or 1 << 30,
        keep_parameters=frozenset(config.keep_parameters),
        drop_parameters=frozenset(config.drop_parameters),
    )


@dataclass
class DomainCount:
    """Shared by the held sites of one registered domain."""

    name: str
    pages: int = 0
    linking_domains: int = 0


class Site:
    def __init__(self, lease: Lease, config: SiteConfig, domain: DomainCount, now: float) -> None:
        self.host, self.token, self.config, self.domain = lease.host, lease.token, config, domain
        self.state = unpack_site_state(lease.state) if lease.state else SiteState()
        self.judge = SiteJudge(lease.host, detectors_of(config), self.state.judge)
        self.robots: dict[str, Robots] = {}
        if lease.abandoned:
            self.state.careful_pages = _CAREFUL_PAGES

        # The lease. Times are this process's monotonic clock.
        self.claimed_at = self.saved_at = now
        self.usable_until = 0.0
        self.leaving = False  # starts nothing more, and is released once its fetches have ended
        self.rest: float | None = None
        self.resolved = False
        self.address: str | None = None

        # The gate.
        self.next_at = now + lease.wait
        self.delay = config.download_delay
        self.crawl_delay = 0.0
        self.downloads: set[Ticket] = set()
        self.alone = False  # the running fetch allows no other beside it
        self.timer: asyncio.TimerHandle | None = None
        self.in_line = False
        self.waits_for_address = False
        self.retry_round = 0
        self.given_up = 0  # URLs in a row that met an outage

        # URLs in hand.
        self.queued: deque[Record] = deque()
        self.due: deque[Record] = deque()
        self.extras: deque[Ticket] = deque()  # go first, unjudged
        self.open: dict[int, Ticket] = {}
        self.waiting = 0  # queued in the store, at the last refill
        self.taken = 0  # since the last refill
        self.stale = True  # the store may have better URLs than those in hand
        self.exhausted = False
        self.lowest_score = -math.inf  # that a new link must beat to get into the hand
        self._revisit_next = False

        # Owed to the store.
        self.acks: list[Ack] = []
        self.revive: list[int] = []
        self.unsaved = False
        self.save_now = False
        self.wait_unsaved = False
        self.announcing: Ticket | None = None  # waits until the store has the state that names it
        self.announced_in_batch = False

    @property
    def bias(self) -> float:
        steps = rounds_over_share(self.domain.pages, self.domain.linking_domains)
        return -PRIORITY_STEP * (steps + _MIRROR_STEPS * (self.judge.mirror_of is not None))

    @property
    def rank(self) -> float:
        best = self.queued[0].score if self.queued else 0.0
        return self.bias + (max(best, 0.0) if self.due or self.extras else best)

    @property
    def may_start(self) -> bool:
        """A leaving site waits for its open pages, so it still serves the downloads that they may be waiting for."""
        return not self.leaving or bool(self.open and self.extras and self.extras[0].turn)

    @property
    def has_urls(self) -> bool:
        return bool(self.queued or self.due or self.extras)

    @property
    def concurrency(self) -> int:
        wary = self.alone or self.crawl_delay or self.state.failures or self.state.careful_pages
        return 1 if wary else self.config.concurrent_requests_per_domain

    def take(self) -> Record | None:
        """Revisits and discovery take turns, so that neither starves."""
        if self.due and (self._revisit_next or not self.queued):
            record = self.due.popleft()
        elif self.queued:
            record = self._take_unlike_the_failures() if self.state.failures else self.queued.popleft()
        else:
            return None
        self._revisit_next = record.due_in is None
        self.taken += 1
        return record

    def _take_unlike_the_failures(self) -> Record:
        """Broken pages come in runs. One from further off shows sooner whether the fault is the whole server's."""
        peers = [record for record in self.queued if record.score > self.queued[0].score - PRIORITY_STEP / 2]
        record = peers[-1] if peers else self.queued[0]
        self.queued.remove(record)
        return record

    def refill(self, refill: Refill, asked: int) -> None:
        """Replace the hand, leaving out what was taken while the store was answering."""
        busy = self.open.keys() | {outcome.key for outcome in self.acks}
        self.queued = deque(record for record in refill.queued if record.key not in busy)
        self.due = deque(record for record in refill.due if record.key not in busy)
        for record in refill.samples:
            if record.key not in busy:
                self.open[record.key] = Ticket.of(self, record)
                self.extras.append(self.open[record.key])
        self.exhausted = len(refill.queued) < asked and len(refill.due) < asked
        self.lowest_score = refill.queued[-1].score if len(refill.queued) == asked else -math.inf
        self.taken, self.waiting = 0, refill.waiting

    def dump_state(self, now: float, *, drained: bool) -> bytes:
        self.state.judge = self.judge.dump(drained=drained)
        self.unsaved, self.save_now, self.saved_at = False, False, now
        return pack(self.state)
