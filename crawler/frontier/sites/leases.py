"""The sites that this worker holds: what is written to each, and when each is taken up or let go.

Invariant: memory is bounded by the leases held, never by the size of the crawl.
"""

import asyncio
import contextlib
import math
from itertools import takewhile
from time import monotonic
from weakref import WeakValueDictionary

from scrapy.exceptions import CannotResolveHostError

from crawler.config import Config
from crawler.content.urls import registered_domain
from crawler.frontier.sites.failures import Interrupted
from crawler.frontier.sites.gate import Gate
from crawler.frontier.sites.handover import Asking
from crawler.frontier.sites.site import DomainCount, Site
from crawler.frontier.sites.ticket import Ticket
from crawler.frontier.state.clock import RunClock
from crawler.frontier.state.control import Control
from crawler.frontier.state.outbox import Outbox
from crawler.net.dns import Resolver
from crawler.store.base import CLAIM_AHEAD_SECONDS
from crawler.store.batch import Batch, BatchReply, Lease, SiteWrite

_CLAIMS_PER_SYNC = 256
_USABLE_SHARE_OF_LEASE = 0.9
_SAVE_STATE_SECONDS = 10.0
_LONG_WAIT_SECONDS = 8.0  # the site waits in the store instead
_WAIT_FOR_NEXT_RUN_SECONDS = 600.0
_TURN_SECONDS = 20.0  # how long a site is kept while others have no worker
_ASKED_TURN_SECONDS = 3.0  # and while another worker asks for it
_DEADLOCK_SECONDS = 5.0
# Keeps a site from being claimed by rank, so that the worker that asked for it by name comes first.
_HANDOVER_SECONDS = CLAIM_AHEAD_SECONDS + 0.6


class Leases:
    def __init__(
        self,
        config: Config,
        control: Control,
        sites: dict[str, Site],
        gate: Gate,
        outbox: Outbox,
        clock: RunClock,
        resolver: Resolver,
        asking: Asking,
    ) -> None:
        self._config, self._control, self._sites, self._gate = config, control, sites, gate
        self._outbox, self._clock, self._resolver, self._asking = outbox, clock, resolver, asking
        self.wanted: dict[str, list[Ticket]] = {}  # requests in memory, for sites not yet held
        self.may_rest = False  # whether a site that asks for a long wait is left to the next run
        self.limits_waiting_pages = False  # for spiders whose pipelines may download far more than their pages
        self._limit = max(256, 8 * config.concurrent_requests)
        self._share = 0
        self._crowded = False
        self._domains: WeakValueDictionary[str, DomainCount] = WeakValueDictionary()
        self._lookups: set[asyncio.Task[None]] = set()

    def add_extra(self, host: str, ticket: Ticket) -> None:
        if ticket.turn and ticket.turn not in self._gate.awaited and self.limits_waiting_pages:
            self._gate.awaited.add(ticket.turn)
            ticket.turn.add_done_callback(self._gate.awaited.discard)
        site = self._sites.get(host)
        if site is None:
            self.wanted.setdefault(host, []).append(ticket)
            self._gate.need_store()
            return
        ticket.site = site
        if ticket.turn:
            # Ahead of all that nobody waits for.
            site.extras.insert(sum(1 for _ in takewhile(lambda each: each.turn, site.extras)), ticket)
        else:
            site.extras.append(ticket)
        self._gate.offer(site)

    def write(self, batch: Batch, *, stopping: bool) -> None:
        now = monotonic()
        self._asking.update(self.wanted, now)
        staying = [site for site in self._sites.values() if not site.leaving]
        for site in staying[self._share :] if self._share else ():
            site.leaving = not any(ticket.record is None for ticket in site.extras)
        for site in list(self._sites.values()):
            if write := self._write_for(site, now, stopping):
                batch.sites.append(write)
                if write.refill:
                    batch.domain_pages.setdefault(site.domain.name, 0)
        if not (stopping or self._gate.shut or "" in self._control.paused):
            batch.claim = max(0, min(self._share - len(self._sites), _CLAIMS_PER_SYNC))
            hosts = [host for host in self.wanted if not self._asking.is_asked_for(host, now)]
            batch.claim_hosts = hosts[:_CLAIMS_PER_SYNC]

    def _write_for(self, site: Site, now: float, stopping: bool) -> SiteWrite | None:
        size = self._hand_size(site)
        busy = bool(site.downloads) or len(site.open) > sum(ticket.record is not None for ticket in site.extras)
        drained = site.exhausted and not (site.stale or site.has_urls or site.open or busy)
        refill = not site.leaving and (site.stale or site.taken >= size // 2 or not (site.has_urls or site.exhausted))
        samples = site.judge.take_samples(drained) if (refill or drained) and not site.leaving else []
        if asked := self._asking.is_asked_for(site.host, now):
            site.leaving |= now - site.claimed_at > _ASKED_TURN_SECONDS
            if site.leaving and self._asking.must_give_way(site.host, now, after_seconds=_DEADLOCK_SECONDS):
                # Its open pages may be waiting for the other worker. They are fetched again, so the trap rules
                # must not have seen them.
                busy, site.unsaved = bool(site.downloads), False
        elif not site.leaving and self._should_make_way(site, now):
            site.leaving = True
        release = stopping or (not busy and (site.leaving or (drained and not samples)))
        renew = site.usable_until - now < 0.6 * self._config.frontier_lease_seconds
        if not (release or renew or refill or samples or site.acks or site.save_now or site.wait_unsaved):
            return None
        write = SiteWrite(site.host, site.token, site.acks, site.revive, wait=max(0.0, site.next_at - now))
        write.delay, write.revive_score = site.delay, self._control.strategy.seed_score
        site.acks, site.revive, site.wait_unsaved = [], [], False
        if site.save_now or (site.unsaved and (release or now - site.saved_at > _SAVE_STATE_SECONDS)):
            write.state = site.dump_state(now, drained=drained)
            site.announced_in_batch = site.announcing is not None
        if release:
            write.release, write.bias, write.rest = True, site.bias, site.rest
            if self.may_rest and write.wait > _WAIT_FOR_NEXT_RUN_SECONDS:
                write.rest = write.wait
            if asked:
                write.wait = max(write.wait, _HANDOVER_SECONDS)
            self._drop(site)
        elif refill or samples:
            write.refill, write.held, write.samples = size, list(site.open), samples
            site.stale = False
        return write

    def _hand_size(self, site: Site) -> int:
        """Where scores change with every page, a small hand keeps closer to the best order."""
        size = 16 if self._control.strategy.merge == "first" else 8
        return max(size, 4 * site.config.concurrent_requests_per_domain)

    def _should_make_way(self, site: Site, now: float) -> bool:
        if any(ticket.record is None for ticket in site.extras) or self._control.pauses(site.host):
            return False
        if site.next_at - now > _LONG_WAIT_SECONDS:
            return True
        return self._crowded and now - site.claimed_at > _TURN_SECONDS * (0.1 if site.waits_for_address else 1)

    def _drop(self, site: Site) -> None:
        del self._sites[site.host]
        site.token, site.usable_until, site.leaving = "", 0.0, True
        self.interrupt(site)
        if site.timer:
            site.timer.cancel()
        if in_memory := [ticket for ticket in site.extras if ticket.record is None]:
            self.wanted.setdefault(site.host, []).extend(in_memory)
        site.extras.clear()

    @staticmethod
    def interrupt(site: Site) -> None:
        for ticket in site.downloads:
            if ticket.download and not ticket.interrupted:
                ticket.interrupted = True
                ticket.download.cancel()

    def interrupt_all(self) -> None:
        for site in self._sites.values():
            self.interrupt(site)
        for tickets in [*self.wanted.values(), *(site.extras for site in self._sites.values())]:
            for ticket in tickets:
                if ticket.turn and not ticket.turn.done():
                    self.abandon_open_pages()
                    ticket.turn.set_exception(Interrupted("the crawl is stopping"))

    def abandon_open_pages(self) -> None:
        """One of them is missing a download that it asked for, so none may be acknowledged."""
        for site in self._sites.values():
            for ticket in site.open.values():
                ticket.interrupted |= ticket.download is None

    def withdraw(self, host: str, ticket: Ticket) -> bool:
        """Stop wanting a site for this ticket. False if the site is already held."""
        waiting = self.wanted.get(host, [])
        if ticket not in waiting:
            return False
        waiting.remove(ticket)
        if not waiting:
            del self.wanted[host]
        return True

    def doubt_all(self) -> None:
        """A failover may have lost a lease, so none is used again until it is renewed."""
        for site in self._sites.values():
            site.usable_until = 0.0
        self._gate.need_store()

    def interrupt_expiring(self) -> None:
        """Another worker may soon hold these sites, so nothing may still be running there."""
        now = monotonic()
        for site in self._sites.values():
            if site.downloads and site.usable_until <= now:
                self.interrupt(site)

    def apply(self, batch: Batch, reply: BatchReply, sent_at: float) -> None:
        # From before the store could have started counting.
        usable_until = sent_at + _USABLE_SHARE_OF_LEASE * batch.lease_seconds
        lost = set(reply.lost)
        for name, counts in reply.domains.items():
            if domain := self._domains.get(name):
                domain.pages = counts.pages + self._outbox.domain_pages.get(name, 0)
                domain.linking_domains = counts.linking_domains
        for write in batch.sites:
            site = self._sites.get(write.host)
            if site is None or site.token != write.token:
                continue
            if write.host in lost:
                self._drop(site)
                continue
            site.usable_until = usable_until
            if write.refill:
                site.refill(reply.refills[write.host], write.refill)
            if site.announcing and site.announced_in_batch:
                site.announcing.announced, site.announcing = True, None
            if not site.has_urls and not site.open:
                self._gate.need_store()
            self._gate.offer(site)
        for lease in reply.leases:
            self._take_up(lease, usable_until)
        share = min(self._limit, math.ceil(reply.active_sites / max(reply.workers, 1)))
        # The first reply only tells how many sites are this worker's share.
        if reply.leases or (reply.wake_in == 0 and share > len(self._sites) and not batch.claim):
            self._gate.need_store()
        self._share = share
        self._crowded = reply.wake_in == 0 and len(self._sites) >= self._limit

    def _take_up(self, lease: Lease, usable_until: float) -> None:
        if earlier := self._sites.get(lease.host):
            self._drop(earlier)
        name = registered_domain(lease.host)
        domain = self._domains.get(name) or self._domains.setdefault(name, DomainCount(name))
        site = self._sites[lease.host] = Site(lease, self._config.sites.of(lease.host), domain, monotonic())
        site.usable_until, site.claimed_at = usable_until, site.next_at  # its turn starts once it may be asked
        for ticket in self.wanted.pop(lease.host, ()):
            self.add_extra(lease.host, ticket)
        lookup = asyncio.create_task(self._look_up(site))
        self._lookups.add(lookup)
        lookup.add_done_callback(self._lookups.discard)

    async def _look_up(self, site: Site) -> None:
        # A name that does not resolve fails its first request, with the reason.
        with contextlib.suppress(CannotResolveHostError):
            site.address = min(await self._resolver.resolve(site.host))
        site.resolved = True
        self._gate.offer(site)
