"""Puts a worker's parts together, and is what Scrapy's components talk to."""

import asyncio
import contextlib
import logging
import os
import secrets
import socket
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from itertools import islice
from time import monotonic
from typing import cast

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.config import Config
from crawler.console import counted, say
from crawler.content.stepwise import Steps, at_once
from crawler.content.urls import origin_of, split_credentials
from crawler.errors import CrawlError, StoreUnavailable
from crawler.frontier.commit.committer import Settling
from crawler.frontier.commit.output import Output
from crawler.frontier.commit.revisits import Revisits
from crawler.frontier.commit.sync import Sync
from crawler.frontier.joining import Plan, join, leave
from crawler.frontier.queue.intake import Intake
from crawler.frontier.queue.links import Links
from crawler.frontier.queue.picker import Picker
from crawler.frontier.queue.ranking import Ranking
from crawler.frontier.queue.redirects import Redirects
from crawler.frontier.queue.robots_fetcher import RobotsFetcher
from crawler.frontier.queue.seeding import seed_batch
from crawler.frontier.sites.failures import describe
from crawler.frontier.sites.gate import Gate
from crawler.frontier.sites.handover import Asking
from crawler.frontier.sites.leases import Leases
from crawler.frontier.sites.site import Site
from crawler.frontier.sites.ticket import Ticket
from crawler.frontier.state.clock import RunClock
from crawler.frontier.state.control import EPOCH, Control
from crawler.frontier.state.outbox import Outbox
from crawler.frontier.state.thread import StoreThread
from crawler.model import Status
from crawler.net.network import Network
from crawler.pages.duplicate_index import DuplicateIndex
from crawler.pages.judge import Inspection
from crawler.pages.lockstep import Lockstep
from crawler.store.base import Store, Totals
from crawler.store.batch import Batch
from crawler.store.opening import open_store

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 1.5  # for fetches that are running when the crawl is stopped
_SEEDS_PER_BATCH = 5_000
_TOTALS_SECONDS = 5.0


class Frontier:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        config = self.config = Config.from_settings(crawler.settings)
        network = Network.of(crawler)
        self.plan = Plan()
        self.tickets: dict[Request, Ticket] = {}
        self.credentials: dict[str, str] = {}  # by origin, from seeds; never stored
        self.owns_seed: Callable[[str], bool] | None = None
        self.counts: Counter[str] = Counter()  # this run's tallies
        self.before: Totals | None = None  # the crawl as this run found it, and as it left it
        self.after: Totals | None = None
        self.error: CrawlError | None = None
        self.before_close: list[Callable[[], Awaitable[None]]] = []  # while the store can still be used
        self.is_open = False
        self.greets = True  # says how it found the crawl

        self.sites: dict[str, Site] = {}
        self.control, self.outbox, self.output = Control(), Outbox(), Output(config)
        self.clock = RunClock(continuous=config.recrawl_continuous)
        self.thread = StoreThread()
        control, outbox, clock = self.control, self.outbox, self.clock
        self.links = Links(config, control, outbox, self.sites)
        self.picker = Picker(config, control, self.links, outbox, clock)
        self.gate = Gate(self.picker, control)
        worker = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        asking = Asking(control, worker)
        self.leases = Leases(config, control, self.sites, self.gate, outbox, clock, network.resolver, asking)
        self.sync = Sync(
            config, control, self.sites, self.leases, self.gate, outbox, self.output, clock, self.thread, worker
        )
        self.robots = RobotsFetcher(config, control, self.gate, self.links, clock, self._download)
        self.redirects = Redirects(config, control, self.links, outbox)
        self.revisits = Revisits(config, outbox, clock)
        self._lockstep = Lockstep()
        self.inspection = Inspection(config, control, self.links, outbox, self._lockstep, self._download)
        self.duplicates = DuplicateIndex(config.near_duplicate_threshold, self.gate, self.thread, self.sync)
        self._ranking = Ranking(control, outbox, self.sites, self.thread)
        self.settling = Settling(config, self.picker, self.links, self.revisits, self._ranking, self.output, outbox)

        network.guard.is_seed_host = control.scope.is_seed_host
        self.gate.need_store, self.gate.fetch_robots = self.sync.hurry, self.robots.start
        self.sync.on_failure = self.fail
        self.sync.before_batch.append(self.revisits.give_tallies)
        self.sync.before_send.append(lambda store, batch: asking.send(store))
        self.sync.after_batch.append(self._after_batch)
        self._totals_read_at = 0.0
        self._chores: set[asyncio.Task[None]] = set()

    @classmethod
    def of(cls, crawler: Crawler) -> "Frontier":
        """The crawler's one frontier. Its settings must be final."""
        if (frontier := cls.existing(crawler)) is None:
            frontier = vars(crawler)["frontier"] = cls(crawler)
        return frontier

    @staticmethod
    def existing(crawler: Crawler) -> "Frontier | None":
        return cast("Frontier | None", vars(crawler).get("frontier"))

    async def _download(self, request: Request) -> Response:
        return await self._crawler.engine.download_async(request)

    async def open(self, spider: Spider) -> None:
        settings = self._crawler.settings
        self.intake = Intake(spider, self.control, self.links, self.leases, self.outbox, self.tickets)
        self.thread.store = await asyncio.to_thread(open_store, self.config, settings)

        def begin(store: Store) -> list[str]:
            for warning in store.warnings():
                logger.warning("%s", warning)
            self.before, messages = join(store, self.config, self.plan, self.control, self.sync.worker)
            self.clock.start(store.now())
            self.revisits.use_totals(store.tallies())
            self.output.crawl_id = self.control.meta.get(EPOCH, "")
            self.output.open(settings)
            return messages

        try:
            messages = await self.thread.call(begin)
        except BaseException:
            self.thread.close()
            raise
        if self.before and (done := self.before.counts[Status.FETCHED]):
            queued = self.before.counts[Status.QUEUED]
            others = "; `scrapy export` writes them all" if self.config.warc_enabled and self.plan.reads_pages else ""
            feed = f" The feed gets only this run's pages{others}." if settings["FEEDS"] else ""
            messages.append(
                f"Resuming {self.config.crawl_name!r}: {counted(done, 'URL')} fetched, {queued:,} queued.{feed}"
            )
        for message in messages if self.greets else ():
            say(settings, message)
        self.intake.trust_allowed_domains()
        self.is_open = True
        self.sync.start()

    async def add_seeds(self, urls: Iterable[str], *, force: bool = False, in_order: bool = False) -> None:
        """Returns once the store has them all."""
        remaining = iter(urls)
        while chunk := list(islice(remaining, _SEEDS_PER_BATCH)):
            for url, login in (split_credentials(url) for url in chunk if "@" in url):
                if login:
                    self.credentials[origin_of(url)] = login
            batch = seed_batch(chunk, self.config, self.control, force=force, owns=self.owns_seed)
            for name, entries in batch.appends.items():
                self.outbox.appends[name] += entries
            for host, links in batch.links.items():
                for link in links:
                    link.score += self.intake.next_head_start() if in_order else 0.0
                    self.outbox.add(host, link)
                if site := self.sites.get(host):
                    site.stale = True
            await self.sync.stored()

    def finish(self, request: Request) -> None:
        """The request's callback has run, and its items have been through the pipelines and into the feeds."""
        if request in self.tickets:
            at_once(self._finish(request))

    def finish_with_others(self, request: Request) -> Awaitable[None]:
        """Cheaper, when several pages end together. Not for a request that may be scheduled again meanwhile."""
        return self._lockstep.run(self._finish(request), 0)

    def _finish(self, request: Request) -> Steps[None]:
        ticket = self.tickets.pop(request)
        site = ticket.site
        self.gate.leave(ticket)
        if ticket.record:
            try:
                yield from self.settling.settle(ticket, ticket.record)
            except Exception as error:
                # With no outcome, the page would be fetched again and again.
                self.fail(CrawlError(f"Could not record {ticket.url}: {describe(error)}"))
                raise
        elif not ticket.interrupted:
            self.intake.unstored.finish(request)
        elif not self.sync.stopping:
            self.leases.add_extra(site.host, Ticket(ticket.url, request=request))
        # A connection or a timer may hold the ticket for long, through the context of the task that made it.
        ticket.reading, ticket.capture, ticket.targets = None, None, []
        if not site.has_urls or site.leaving or ticket.announced:
            self.sync.hurry()

    @property
    def has_work(self) -> bool:
        return self.clock.continuous or bool(self.intake.unstored.siteless) or not self.sync.finished

    def _after_batch(self, batch: Batch) -> None:
        stats = self._crawler.stats
        for name, change in batch.tallies.items():
            if not name.startswith(("recrawl/", "interval/")):
                self.counts[name] += int(change)
                stats.set_value(f"crawler/{name}", self.counts[name])
        if self.sync.stopping:
            return
        self._ranking.rescore_if_grown()
        if hasattr(self.revisits.policy, "use_totals") and monotonic() - self._totals_read_at > _TOTALS_SECONDS:
            self._totals_read_at = monotonic()
            self._chores.add(chore := asyncio.create_task(self._read_totals()))
            chore.add_done_callback(self._chores.discard)

    async def _read_totals(self) -> None:
        with contextlib.suppress(CrawlError):
            self.revisits.use_totals(await self.thread.call(lambda store: store.tallies()))

    def fail(self, error: CrawlError) -> None:
        """Stop the crawl. The `crawl` command shows the error and exits with a status of 1."""
        if self.error is None:
            self.error = error
            logger.error("%s", error)
            if not self.sync.stopping:
                self._chores.add(asyncio.create_task(self._crawler.engine.close_spider_async(reason="error")))

    def begin_stop(self) -> None:
        self.sync.stopping = self.gate.shut = True
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, self.leases.interrupt_all)

    async def close(self, reason: str) -> None:
        if not self.is_open:
            return
        self.is_open, self.sync.stopping = False, True
        self._ranking.stop()
        for listener in self.before_close:
            await listener()
        self.intake.unstored.queue_sources_again()
        if await self.sync.stop():
            with contextlib.suppress(StoreUnavailable):
                self.after = await self.thread.call(
                    lambda store: leave(store, self.config, self.plan, reason, is_seeding=self.sync.is_seeding())
                )
        await asyncio.to_thread(self.output.close)
        self.thread.close()
