"""Decides which site is asked next, and when.

Invariant: every request to a site passes the same gate. A worker stops using a lease before it can expire.
"""

import asyncio
import heapq
import itertools
from collections import Counter, deque
from collections.abc import Callable
from time import monotonic

from crawler.frontier.queue.picker import Picker
from crawler.frontier.sites.site import Site
from crawler.frontier.sites.ticket import Ticket
from crawler.frontier.state.control import Control
from crawler.policy.politeness import delay_after

# Per site, while pages wait for downloads of their own. If the worker stops, each of them is fetched again.
_MAX_WAITING_PAGES = 8


class Gate:
    def __init__(self, picker: Picker, control: Control) -> None:
        self._picker, self._control = picker, control
        self.wake_engine: Callable[[], None] = lambda: None
        self.need_store: Callable[[], None] = lambda: None
        self.fetch_robots: Callable[[Ticket], None] = lambda ticket: None
        self.shut = False  # the store is out of reach, or the crawl is stopping
        self.rate_divisor: Callable[[str], int] = lambda host: 1  # for workers without a common store that share a site
        self.downloads = 0
        self.awaited: set[asyncio.Future[None]] = set()  # the turns that pages are waiting for
        self._line: list[tuple[float, int, Site]] = []
        self._arrivals = itertools.count()
        self._per_address: Counter[str] = Counter()
        self._address_lines: dict[str, deque[Site]] = {}

    def may_send(self, site: Site) -> bool:
        return not self.shut and monotonic() < site.usable_until

    def offer(self, site: Site) -> None:
        """Call whenever a site may have become able to start a fetch."""
        if not self._is_able(site):
            return
        if site.extras and site.extras[0].turn:
            # Its owner may be what the engine is waiting for.
            self._start(site)
        elif not site.in_line:
            site.in_line = True
            rank = site.bias + site.waiting - site.taken if self._control.strategy.sites_by_size else site.rank
            heapq.heappush(self._line, (-rank, next(self._arrivals), site))
            self.wake_engine()

    def next_ticket(self) -> Ticket | None:
        while self._line:
            site = heapq.heappop(self._line)[2]
            site.in_line = False
            if self._is_able(site) and (ticket := self._start(site)):
                return ticket
        return None

    def _is_able(self, site: Site) -> bool:
        if site.announcing or not (site.may_start and site.resolved and site.has_urls):
            return False
        if len(site.downloads) >= site.concurrency or not self.may_send(site) or self._control.pauses(site.host):
            return False
        if self.awaited and len(site.open) >= _MAX_WAITING_PAGES + site.concurrency and not site.extras:
            return False
        if (wait := site.next_at - monotonic()) > 0:
            if site.timer is None:
                site.timer = asyncio.get_running_loop().call_later(max(wait, 0.001), self._on_time, site)
            return False
        if site.address and self._per_address[site.address] >= site.config.concurrent_requests_per_address:
            if not site.waits_for_address:
                site.waits_for_address = True
                self._address_lines.setdefault(site.address, deque()).append(site)
            return False
        return True

    def _on_time(self, site: Site) -> None:
        site.timer = None
        self.offer(site)

    def _start(self, site: Site) -> Ticket | None:
        """Returns the ticket only if the engine is to run it."""
        ticket = self._picker.pick(site)
        if site.announcing or not site.has_urls:
            self.need_store()
        if ticket is None:
            self._call_next_at(site.address)
            return None
        if ticket.doom is None:
            ticket.at_gate, ticket.address = True, site.address
            self.downloads += 1
            site.downloads.add(ticket)
            site.alone = bool(ticket.robots_for)
            if site.address:
                self._per_address[site.address] += 1
            if site.concurrency > 1:
                site.next_at = monotonic() + delay_after(site.config, 0.0, 0.0) * self.rate_divisor(site.host)
        if ticket.robots_for:
            self.fetch_robots(ticket)
            return None
        if ticket.turn and not ticket.turn.done():
            ticket.turn.set_result(None)
        elif ticket.turn:
            self.leave(ticket)
        if ticket.doom or site.concurrency > 1:
            asyncio.get_running_loop().call_soon(self.offer, site)
        return None if ticket.turn else ticket

    def leave(self, ticket: Ticket, *, pause: float = 0.0) -> None:
        """The fetch has ended. Unless nothing was sent, the site's delay, or a longer pause, starts now."""
        if not ticket.at_gate:
            return
        site, ticket.at_gate = ticket.site, False
        self.downloads -= 1
        site.downloads.discard(ticket)
        site.alone = False
        if ticket.seconds is not None:
            site.delay = self.delay_after(site, ticket.seconds)
            site.next_at = max(site.next_at, monotonic() + max(site.delay, pause))
            site.wait_unsaved = True
        others_wait = ticket.address in self._address_lines
        self.free_address(ticket)
        if others_wait:
            # Behind those that were waiting for the address.
            asyncio.get_running_loop().call_later(0.001, self.offer, site)
        else:
            self.offer(site)

    def delay_after(self, site: Site, fetch_seconds: float) -> float:
        return delay_after(site.config, site.crawl_delay, fetch_seconds) * self.rate_divisor(site.host)

    def free_address(self, ticket: Ticket) -> None:
        """Also for a page that is being rendered: it keeps its site's turn, but must not hold up its address."""
        address, ticket.address = ticket.address, None
        if address:
            self._per_address[address] -= 1
            if not self._per_address[address]:
                del self._per_address[address]
            self._call_next_at(address)

    def _call_next_at(self, address: str | None) -> None:
        if address is None or (line := self._address_lines.get(address)) is None:
            return
        for _ in range(len(line)):
            site = line.popleft()
            site.waits_for_address = False
            if self._is_able(site):
                asyncio.get_running_loop().call_soon(self.offer, site)
                break
        if not line:
            del self._address_lines[address]
