"""The loop that talks to the store.

Invariant: output, then links, then acknowledgement. A batch is sent only after the items and archive records of its
visits have left this process, and it carries their links with it.
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from time import monotonic

from crawler.config import Config
from crawler.errors import CrawlError, StoreUnavailable
from crawler.frontier.commit.output import Output
from crawler.frontier.sites.gate import Gate
from crawler.frontier.sites.leases import Leases
from crawler.frontier.sites.site import Site
from crawler.frontier.state.clock import RunClock
from crawler.frontier.state.control import EPOCH, Control, News
from crawler.frontier.state.outbox import Outbox
from crawler.frontier.state.thread import StoreThread
from crawler.store.base import Store
from crawler.store.batch import Batch, BatchReply, Heartbeat

logger = logging.getLogger(__name__)

_INTERVAL_SECONDS = 0.25
_RETRY_SECONDS = 0.5
_MAX_HURRIED_GAP_SECONDS = 0.05
_FSYNC_SECONDS = 1.0
_FAREWELL_SECONDS = 3.0


class Sync:
    """Sends one batch at a time to the store, again until it is taken, and hands the answers on."""

    def __init__(
        self,
        config: Config,
        control: Control,
        sites: dict[str, Site],
        leases: Leases,
        gate: Gate,
        outbox: Outbox,
        output: Output,
        clock: RunClock,
        thread: StoreThread,
        worker: str,
    ) -> None:
        self._config = config
        self._control = control
        self._sites = sites
        self._leases = leases
        self._gate = gate
        self._outbox = outbox
        self._output = output
        self._clock = clock
        self._thread = thread
        self.worker = worker
        self.is_seeding: Callable[[], bool] = lambda: False
        self.report: Callable[[], bytes] = lambda: b""
        self.before_batch: list[Callable[[], None]] = []
        self.before_send: list[Callable[[Store, Batch], None]] = []  # on the store's thread, and again on a retry
        self.after_batch: list[Callable[[Batch], None]] = []
        self.on_failure: Callable[[CrawlError], None] = lambda error: None
        self.reply = BatchReply()
        self.outage: str | None = None
        self.stopping = False
        self.recoveries = 0  # each may have lost the batches just before it
        self._unsent: Batch | None = None
        self._revision: int | None = None
        self._hurry = asyncio.Event()
        self._sending = self._closing = self._failed = False
        self._served: list[asyncio.Future[None]] = []  # the waiters whom the unsent batch serves
        self._waiters: list[asyncio.Future[None]] = []
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        self._tasks = [asyncio.create_task(each) for each in (self._run(), self._watch_leases(), self._fsync())]

    def hurry(self) -> None:
        self._hurry.set()

    async def stored(self) -> None:
        """Wait until the store has all that is in the outbox now."""
        self._waiters.append(asyncio.get_running_loop().create_future())
        self.hurry()
        await self._waiters[-1]

    @property
    def may_never_answer(self) -> bool:
        return self._failed or (self.stopping and self.outage is not None)

    @property
    def finished(self) -> bool:
        """No worker has work: the store said so, and nothing has happened here since."""
        return self.reply.finished and not (self._outbox.has_links or self._sending or self._leases.wanted)

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while not (self._closing or self._failed):
                self._hurry.clear()
                began = monotonic()
                if not await self._exchange(leaving=False):
                    await asyncio.sleep(_RETRY_SECONDS)
                    continue
                took, wake_in = monotonic() - began, self.reply.wake_in
                timer = loop.call_later(min(_INTERVAL_SECONDS, max(wake_in or _INTERVAL_SECONDS, 0.002)), self.hurry)
                await self._hurry.wait()
                timer.cancel()
                if self._gate.downloads > 1:
                    # Others are busy meanwhile, and small batches cost more per page.
                    await asyncio.sleep(min(_MAX_HURRIED_GAP_SECONDS, 10 * took) - (monotonic() - began))
        except CrawlError as error:
            self.fail(error)
        except Exception as error:
            logger.exception("The frontier failed")
            self.fail(CrawlError(f"The frontier failed: {error!r}"))

    def fail(self, error: CrawlError) -> None:
        self._failed = self._gate.shut = True
        self.on_failure(error)

    def note_outage(self, error: StoreUnavailable) -> None:
        if self.outage is None or (str(error) != self.outage and "maxmemory" in str(error)):
            logger.warning("%s. No request starts until the store is back; nothing is lost.", str(error).rstrip("."))
        self.outage, self._gate.shut, self.reply.finished = str(error), True, False

    async def _exchange(self, *, leaving: bool) -> bool:
        if self._unsent is None:
            self._unsent = self._compose(leaving)
            self._served, self._waiters = self._waiters, []
        batch, sent_at = self._unsent, monotonic()
        self._sending = bool(batch.links)
        try:
            reply, news = await self._thread.call(lambda store: self._send(store, batch))
        except StoreUnavailable as error:
            self.note_outage(error)
            batch.claim = 0
            return False
        self._unsent, self._sending, self.reply = None, False, reply
        if news:
            self._take_news(news, reply.revision)
        if self.outage or reply.lost:
            # A failover may have lost the last writes, so links that were sent once must be sent again.
            self._control.version += 1
            self.recoveries += 1
        if self.outage:
            self._leases.doubt_all()
        self._leases.apply(batch, reply, sent_at)
        if self.outage:
            logger.warning("The store is back: carrying on")
            self._gate.shut = self.stopping or self._failed
        for site in self._sites.values():
            if news or self.outage or site.suspects.is_careful:
                self._gate.offer(site)
        self.outage = None
        for waiter in self._served:
            if not waiter.done():
                waiter.set_result(None)
        for listener in self.after_batch:
            listener(batch)
        if reply.finished:
            self._gate.wake_engine()
        return True

    def _take_news(self, news: News, revision: int) -> None:
        if news.meta.get(EPOCH) != self._control.meta.get(EPOCH):
            self.reply.finished = False
            raise CrawlError(
                f"The crawl {self._config.crawl_name!r} is no longer in {self._thread.store.place}: "
                f"it was cleared, or Redis lost its data. Restore it, or {self._output.rerun} to start it over."
            )
        self._revision = revision
        self._control.apply(news)

    def _compose(self, leaving: bool) -> Batch:
        self._output.flush()
        for listener in self.before_batch:
            listener()
        batch = Batch(
            Heartbeat(self.worker, self.is_seeding() and not leaving, self.report(), leaving),
            self._config.frontier_lease_seconds,
            self._clock.horizon,
            self._control.strategy.sites_by_size,
        )
        self._outbox.drain(batch)
        self._leases.write(batch, stopping=leaving)
        return batch

    def _send(self, store: Store, batch: Batch) -> tuple[BatchReply, News | None]:
        for listener in self.before_send:
            listener(store, batch)
        reply = store.sync(batch)
        return reply, self._control.read(store) if reply.revision != self._revision else None

    async def _watch_leases(self) -> None:
        while True:
            await asyncio.sleep(min(0.5, self._config.frontier_lease_seconds / 40))
            self._leases.interrupt_expiring()

    async def _fsync(self) -> None:
        while True:
            await asyncio.sleep(_FSYNC_SECONDS)
            await asyncio.to_thread(self._output.sync)

    async def stop(self) -> bool:
        """Send what is still owed and hand the leases back. False if that could not be done."""
        self._closing = True
        self.hurry()
        try:
            async with asyncio.timeout(_FAREWELL_SECONDS if self.outage or self._config.uses_redis else None):
                await self._tasks[0]
                if self._failed:
                    return False
                if (self._unsent is None or await self._exchange(leaving=False)) and await self._exchange(leaving=True):
                    return True
        except TimeoutError:
            pass
        except CrawlError as error:
            self.fail(error)
            return False
        finally:
            for task in self._tasks:
                task.cancel()
                with contextlib.suppress(asyncio.CancelledError):
                    await task
        logger.warning("Stopped without reaching the store: the last pages will be fetched again")
        return False
