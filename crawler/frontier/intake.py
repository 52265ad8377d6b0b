"""Takes in the Requests that a spider yields."""

import logging
import secrets
from collections import Counter, deque

from scrapy import Request, Spider
from scrapy.utils.request import RequestFingerprinter

from crawler.content.urls import hash_key, host_of, parse_url
from crawler.frontier.control import Control
from crawler.frontier.leases import Leases
from crawler.frontier.links import Links, sequence_now
from crawler.frontier.outbox import Outbox
from crawler.frontier.requests import Unstorable, dump_request
from crawler.frontier.ticket import Ticket
from crawler.model import Details, Kind, Link, shorten
from crawler.policy.order import Source
from crawler.store.base import SCOPE_LOG

logger = logging.getLogger(__name__)

# Set in the meta of a request that came out of the frontier, and so of every request that is derived from it.
WAS_QUEUED = "crawler_queued"

_MAX_RECENT = 200_000
_MAX_DEPTH = 65_535


class Intake:
    def __init__(self, spider: Spider, control: Control, links: Links, leases: Leases, outbox: Outbox) -> None:
        self._spider, self._control, self._links, self._leases, self._outbox = spider, control, links, leases, outbox
        self._fingerprinter = spider.crawler.request_fingerprinter
        self.siteless: deque[Request] = deque()  # of schemes other than http and https
        self._recent: set[str] = set()
        self._seen_in_memory: set[int] = set()
        self._starts: Counter[bytes] = Counter()
        self._warned = False

    def add(self, request: Request) -> bool:
        """False for a request known to be a duplicate. The store drops the other duplicates."""
        url = parse_url(request.url)
        if url is None:
            return self._keep_in_memory(request, None)
        host = host_of(url)
        self.trust_if_seed(request, url)
        key = self._own_key(request, url, host)
        if key is None and self._control.strategy.merge == "first":
            if url in self._recent:
                return False
            if len(self._recent) > _MAX_RECENT:
                self._recent.clear()
            self._recent.add(url)
        try:
            stored = dump_request(request, self._spider)
        except Unstorable as error:
            if not self._warned:
                self._warned = True
                logger.warning(
                    "A request to %s holds %s, so it cannot be stored. Such requests run from memory: they stay with "
                    "this worker and are lost if it stops. This is said once.",
                    host,
                    error,
                )
            return self._keep_in_memory(request, url)
        link = self._link(request, url)
        # As the spider wrote it, where that can be told from the site's own URLs.
        location = shorten(request.url if request.url.startswith(url[: url.index("/", 8)]) else url, host)
        details = Details(location, Kind.REQUEST, priority=request.priority, request=stored, judged=key is None)
        if key is not None:
            link.key = key
            self._links.send(url, host, link, details)
        elif refusal := self._links.judge_and_send(url, host, link, details, self._control.blocks(url)):
            self._outbox.tallies[f"skipped/{refusal.reason}"] += 1
            return False
        return True

    def trust_if_seed(self, request: Request, url: str) -> None:
        """A URL that came from the user, not from a page, may name a private address."""
        meta, scope = request.meta, self._control.scope
        if meta.get("depth") or WAS_QUEUED in meta or "redirect_urls" in meta or b"Referer" in request.headers:
            return
        if roots := scope.add_roots(scope.roots_of(url)):
            self._outbox.appends[SCOPE_LOG] += [root.encode() for root in roots]

    def _own_key(self, request: Request, url: str, host: str) -> int | None:
        """None for a plain GET, which is known by its URL and meets the trap rules."""
        meta = request.meta
        if request.dont_filter and meta.get("is_start_request") and WAS_QUEUED not in meta:
            # The same on every worker and in a resumed run, so that the crawl starts once.
            fingerprint = self._fingerprinter.fingerprint(request)
            repeats = self._starts[fingerprint]
            if repeats or len(self._starts) < _MAX_RECENT:
                self._starts[fingerprint] += 1
            return hash_key(f"start {repeats} {fingerprint.hex()}")
        if request.dont_filter or self._redirects_to_itself(request, url, host):
            return secrets.randbits(63)
        if request.method != "GET" or request.body or type(self._fingerprinter) is not RequestFingerprinter:
            return hash_key(self._fingerprinter.fingerprint(request).hex())
        return None

    def _redirects_to_itself(self, request: Request, url: str, host: str) -> bool:
        """As when a site adds a session ID or sets a cookie. REDIRECT_MAX_TIMES ends a real loop."""
        if not (earlier := request.meta.get("redirect_urls")):
            return False
        key = self._links.verdict(url, host).key
        return any(
            self._links.verdict(each, host_of(each)).key == key for each in filter(None, map(parse_url, earlier))
        )

    def _link(self, request: Request, url: str) -> Link:
        strategy, depth = self._control.strategy, request.meta.get("depth")
        depth = min(depth, _MAX_DEPTH) if isinstance(depth, int) and depth > 0 else 0
        if not depth:
            return Link(0, b"", score=strategy.seed_score)
        referrer = (request.headers.get(b"Referer") or b"").decode("latin-1")
        source = Source(referrer, depth - 1, strategy.seed_score, sequence_now(), link_count=1)
        anchors = [str(request.meta.get("link_text", ""))] if strategy.needs_anchors else []
        [score] = strategy.score_links(source, [url], anchors)
        return Link(0, b"", depth, score=score, gain=score * (strategy.merge == "add"))

    def _keep_in_memory(self, request: Request, url: str | None) -> bool:
        if not request.dont_filter:
            key = hash(self._fingerprinter.fingerprint(request))
            if key in self._seen_in_memory:
                return False
            self._seen_in_memory.add(key)
        if url is None:
            self.siteless.append(request)
        else:
            self._leases.add_extra(host_of(url), Ticket(url, request=request))
        return True
