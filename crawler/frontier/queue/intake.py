"""Takes in the Requests that a spider yields."""

import copy
import secrets
from collections import Counter

from scrapy import Request, Spider
from scrapy.utils.request import RequestFingerprinter

from crawler.config.ordinary import is_ordinary
from crawler.config.site import SiteConfigs
from crawler.content.urls import hash_key, host_of, normalise, parse_url
from crawler.frontier.queue.in_memory import InMemoryRequests
from crawler.frontier.queue.links import Links, sequence_now
from crawler.frontier.queue.live_values import LiveValues
from crawler.frontier.queue.requests import Unstorable, dump_request
from crawler.frontier.sites.leases import Leases
from crawler.frontier.sites.site import Fetch
from crawler.frontier.state.control import Control
from crawler.frontier.state.outbox import Outbox
from crawler.model import Details, Kind, Link, shorten
from crawler.policy.order import Source

# Set in the meta of a request that came out of the frontier, and so of every request that is derived from it.
WAS_QUEUED = "crawler_queued"

_MAX_RECENT = 200_000
_MAX_DEPTH = 65_535
_MAX_HEAD_START, _HEAD_START_STEP = 0.1, 1e-9


def start_key(fingerprint: bytes, repeats: int = 0) -> int:
    return hash_key(f"start {repeats} {fingerprint.hex()}")


class Intake:
    """Gives each request its key and its score, and sends it to the store or, failing that, keeps it in memory."""

    def __init__(
        self, spider: Spider, sites: SiteConfigs, control: Control, links: Links, leases: Leases, outbox: Outbox
    ) -> None:
        self._spider = spider
        self._sites = sites
        self._control = control
        self._links = links
        self._leases = leases
        self._outbox = outbox
        self._fingerprinter = spider.crawler.request_fingerprinter
        self.in_memory = InMemoryRequests(self._fingerprinter, leases, outbox)
        self.live = LiveValues()
        self._is_ordinary = is_ordinary(spider)
        self.is_filtered = False  # by the project's own DUPEFILTER_CLASS, which has let each request pass
        self._recent: set[str] = set()
        self._starts: Counter[bytes] = Counter()
        self._version = control.version
        self._head_start = _MAX_HEAD_START

    def add(self, request: Request, page: Fetch | None, *, force: bool = False) -> bool:
        """`page` is the one that yielded it, if any did.

        False for a request known to be a duplicate. The store drops the other duplicates, unless with `force`.
        """
        url = parse_url(request.url)
        if url is None:
            return self._keep_in_memory(request, None, None)
        host = host_of(url)
        if page is None:
            self.trust_if_seed(request, url)
        key = self._own_key(request, url, host, page)
        if key is None and not force and self._control.strategy.merge == "first" and self._is_recent(url):
            return False
        try:
            stored = dump_request(request, self._spider)
        except Unstorable as error:
            self.in_memory.warn_once(host, error)
            return self._keep_in_memory(request, url, page)
        link = self._link(request, url)
        link.force = force
        # As the spider wrote it, where that can be told from the site's own URLs.
        location = shorten(request.url if request.url.startswith(url[: url.index("/", 8)]) else url, host)
        details = Details(location, Kind.REQUEST, priority=request.priority, request=stored, judged=key is None)
        if request.dont_filter and type(retries := request.meta.get("retry_times")) is int:
            # The project's own retries count with ours, or each would keep starting the other's count again.
            details.attempts = max(0, retries)
        if page:
            if page.request and _is_redirect_of(page.request, request):
                details.referrer = page.referrer or ""
            elif page.record and page.site.host == host:
                link.parent = page.record.key
            else:
                details.referrer = page.url
        if key is not None:
            link.key = key
            self._links.send(url, host, link, details)
        elif refusal := self._links.judge_and_send(url, host, link, details, self._control.blocks(url)):
            self._outbox.tallies[f"skipped/{refusal.reason}"] += 1
            # A parked request may yet be sent. Any other's errback must hear of its refusal.
            return not link.group and self.in_memory.refuse(request, url, refusal)
        if self._is_ordinary:
            self.live.keep(link.key, stored, request)
            # Each redirect gains some priority, and is not worth holding the site up for.
            if "redirect_urls" not in request.meta:
                self._leases.make_way_for(host, link.score)
        return True

    def _keep_in_memory(self, request: Request, url: str | None, page: Fetch | None) -> bool:
        may_repeat = request.dont_filter or self.is_filtered
        if not (may_repeat or self.in_memory.is_new(request)):
            return False
        # Running requests are told apart by identity, and a callback may yield the very one that it answers.
        self.in_memory.add(copy.copy(request) if may_repeat else request, url, page)
        return True

    def _is_recent(self, url: str) -> bool:
        if len(self._recent) > _MAX_RECENT or self._version != self._control.version:
            self._recent, self._version = set(), self._control.version
        known = url in self._recent
        self._recent.add(url)
        return known

    def next_head_start(self) -> float:
        """A little more score for a seed than for any later one, so that a site's seeds keep their order."""
        self._head_start = min(self._head_start - _HEAD_START_STEP, _MAX_HEAD_START * (1 - sequence_now()))
        return self._head_start

    def trust_allowed_domains(self) -> None:
        for name in getattr(self._spider, "allowed_domains", None) or ():
            if url := parse_url(f"http://{name}/"):
                self._links.widen_scope(url, redirected=False)

    def trust_if_seed(self, request: Request, url: str) -> None:
        """A URL that came from the user, not from a page, may name a private address."""
        meta = request.meta
        if meta.get("depth") or WAS_QUEUED in meta or "redirect_urls" in meta or b"Referer" in request.headers:
            return
        self._links.widen_scope(url, redirected=False)

    def _own_key(self, request: Request, url: str, host: str, page: Fetch | None) -> int | None:
        """None for a plain GET, which is known by its URL and meets the trap rules."""
        meta = request.meta
        # A page that is revisited must keep its key.
        is_filtered = self.is_filtered and not meta.get("recrawl", self._sites.of(host).recrawl_enabled)
        if (request.dont_filter or is_filtered) and meta.get("is_start_request") and WAS_QUEUED not in meta:
            # The same on every worker and in a resumed run, so that the crawl starts once.
            fingerprint = self._fingerprinter.fingerprint(request)
            repeats = self._starts[fingerprint]
            if repeats or len(self._starts) < _MAX_RECENT:
                self._starts[fingerprint] += 1
            return start_key(fingerprint, repeats)
        if is_filtered and not (request.dont_filter or self._meets_a_rule(url, host)):
            return secrets.randbits(63)
        if request.dont_filter or self._redirects_to_itself(request, url, host):
            repeats_with_page = not request.dont_filter or meta.get("is_start_request")
            if page and page.record and page.request and repeats_with_page and _is_redirect_of(page.request, request):
                # The same on each visit, or every revisit of the page would add one more URL to revisit.
                return hash_key(f"after {page.record.key} {self._fingerprinter.fingerprint(request).hex()}")
            return secrets.randbits(63)
        if request.method != "GET" or request.body or type(self._fingerprinter) is not RequestFingerprinter:
            return hash_key(self._fingerprinter.fingerprint(request).hex())
        return None

    def _meets_a_rule(self, url: str, host: str) -> bool:
        """Session IDs and the hard limits hold under any duplicate filter."""
        verdict = self._links.verdict(url, host)
        return bool(verdict.refusal) or verdict.key != hash_key(normalise(url))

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
            return Link(0, b"", score=strategy.seed_score + self.next_head_start())
        referrer = (request.headers.get(b"Referer") or b"").decode("latin-1")
        source = Source(referrer, depth - 1, strategy.seed_score, sequence_now(), link_count=1)
        anchors = [str(request.meta.get("link_text", ""))] if strategy.needs_anchors else []
        [score] = strategy.score_links(source, [url], anchors)
        return Link(0, b"", depth, score=score, gain=score if strategy.merge == "add" else 0.0)


def _is_redirect_of(earlier: Request, request: Request) -> bool:
    return bool((request.meta.get("redirect_urls") or [None])[-1] == earlier.url)
