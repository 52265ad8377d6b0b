"""The requests that run from a worker's memory, since the store cannot hold them."""

import logging
from collections import deque

from msgspec.structs import replace
from scrapy import Request
from scrapy.utils.request import RequestFingerprinterProtocol

from crawler.content.urls import host_of
from crawler.frontier.sites.leases import Leases
from crawler.frontier.sites.site import Fetch
from crawler.frontier.state.outbox import Outbox
from crawler.model import Link, pack
from crawler.reasons import Refusal

logger = logging.getLogger(__name__)


class InMemoryRequests:
    """Runs such requests, and remembers the stored pages that would yield them again."""

    def __init__(self, fingerprinter: RequestFingerprinterProtocol, leases: Leases, outbox: Outbox) -> None:
        self._fingerprinter = fingerprinter
        self._leases = leases
        self._outbox = outbox
        self.siteless: deque[Request] = deque()  # of schemes other than http and https
        self._seen: set[int] = set()
        self._sources: dict[Request, tuple[str, Link]] = {}  # for each that is unfinished, the stored page behind it
        self._failed_sources: dict[int, tuple[str, Link]] = {}  # by key
        self._warned = False

    def warn_once(self, host: str, cause: Exception) -> None:
        if not self._warned:
            self._warned = True
            logger.warning(
                "A request to %s holds %s, so it cannot be stored. Such requests run from memory: they stay with "
                "this worker and are lost if it is killed. This is said once.",
                host,
                cause,
            )

    def is_new(self, request: Request) -> bool:
        key = hash(self._fingerprinter.fingerprint(request))
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def refuse(self, request: Request, url: str, refusal: Refusal) -> bool:
        """Run it only for its errback and the log. False for a duplicate."""
        is_new = self.is_new(request)
        if is_new:
            self._leases.add_ahead(host_of(url), Fetch(url, request=request, refusal=refusal))
        return is_new

    def add(self, request: Request, url: str | None, page: Fetch | None) -> None:
        """`page` is the one that yielded it."""
        if url is None:
            self.siteless.append(request)
            return
        if page and (record := page.record):
            link = Link(
                record.key, pack(replace(page.details, replay=True)), record.depth, score=record.score, force=True
            )
            self._sources[request] = (page.site.host, link)
        elif page and page.request in self._sources:
            self._sources[request] = self._sources[page.request]
        self._leases.add_ahead(host_of(url), Fetch(url, request=request))

    def finish(self, request: Request, *, delivered: bool) -> None:
        source = self._sources.pop(request, None)
        if source and not delivered:
            self._failed_sources[source[1].key] = source

    def queue_sources_again(self, *, with_failed: bool) -> None:
        """When the worker stops: the next one to fetch those pages will yield the same requests."""
        failed = self._failed_sources.values() if with_failed else ()
        for host, link in (*self._sources.values(), *failed):
            self._outbox.add(host, link)
