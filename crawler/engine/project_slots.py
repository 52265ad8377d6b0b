"""Scrapy's download slots, on top of the gate: they can only make a request wait longer."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic
from weakref import WeakValueDictionary

from scrapy import Request
from scrapy.core.downloader import Downloader, Slot
from scrapy.utils.httpobj import urlparse_cached

from crawler.engine import hooks
from crawler.frontier.sites.site import Fetch

_POLL_SECONDS = 0.005
_LOOK_AGAIN_SECONDS = 0.1  # AutoThrottle may have changed the delay


class ProjectSlots:
    """Keeps `meta["download_slot"]` and `downloader.slots`, through which AutoThrottle and extensions set the pace."""

    def __init__(self, downloader: Downloader) -> None:
        self._downloader = downloader
        self.is_throttled = downloader.settings.getbool("AUTOTHROTTLE_ENABLED")
        self._lines: WeakValueDictionary[Slot, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, request: Request, fetch: Fetch) -> AsyncIterator[None]:
        slot = self._slot_of(request, fetch)
        slot.active.add(request)
        try:
            if slot.delay or slot.free_transfer_slots() <= 0 or slot in self._lines:
                with fetch.cancellable():
                    await self._wait(slot)
            slot.lastseen = monotonic()
            slot.transferring.add(request)
            yield
        finally:
            slot.transferring.discard(request)
            slot.active.discard(request)

    def _slot_of(self, request: Request, fetch: Fetch) -> Slot:
        is_new = self._downloader.get_slot_key(request) not in self._downloader.slots
        key, slot = hooks.download_slot(self._downloader, request)
        request.meta[Downloader.DOWNLOAD_SLOT] = key
        if is_new and key == urlparse_cached(request).hostname:
            # The gate keeps the site's own limits, which DOMAIN_SETTINGS may have eased.
            slot.concurrency = fetch.site.config.concurrent_requests_per_domain
            slot.delay = slot.delay if self.is_throttled else 0.0
        return slot

    async def _wait(self, slot: Slot) -> None:
        async with self._lines.setdefault(slot, asyncio.Lock()):
            share = 1 + random.uniform(-slot.jitter, slot.jitter)
            while (wait := slot.lastseen + share * slot.delay - monotonic()) > 0 or slot.free_transfer_slots() <= 0:
                await asyncio.sleep(min(max(wait, _POLL_SECONDS), _LOOK_AGAIN_SECONDS))
