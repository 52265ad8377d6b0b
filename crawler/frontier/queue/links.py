"""From the links on a page to links in the store: resolved, judged, scored, and sent no more often than needed."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from crawler.config import Config
from crawler.content.html.document import Document
from crawler.content.urls import hash_key, host_of, origin_of, registered_domain, resolve, split_credentials
from crawler.frontier.sites.site import Site, detectors_of
from crawler.frontier.sites.ticket import Ticket
from crawler.frontier.state.control import Control
from crawler.frontier.state.outbox import Outbox
from crawler.model import PRIORITY_STEP, Details, Kind, Link, Status, pack, shorten
from crawler.policy.order import Source
from crawler.policy.waste.site import Verdict, judge_url
from crawler.reasons import Reason, Refusal

_MAX_CACHED = 150_000
_NEVER = sys.maxsize
_SEQUENCE_START, _SEQUENCE_SECONDS = 1.7e9, 2e9


@dataclass(slots=True, eq=False)
class Target:
    """A linked URL, shared by all the recent pages that link to it."""

    url: str
    host: str
    key: int = 0  # 0 until it is judged
    depth: int = _NEVER  # the least at which it was offered
    observed: bool = False  # its site's judge has been told of it
    closed: bool = False  # fetched or refused: further links to it change nothing
    beside: bool = False  # offered as a sitemap, a feed or an asset


def check_key(url: str) -> int:
    """A checked link has a key of its own, so that the page is still crawled if the scope grows to cover it."""
    return hash_key(f"check {url}")


def sequence_now() -> float:
    """Only breaks ties, so it does no harm that workers' clocks differ."""
    return sequence_at(time.time())


def sequence_at(moment: float) -> float:
    return (moment - _SEQUENCE_START) / _SEQUENCE_SECONDS


class Links:
    def __init__(self, config: Config, control: Control, outbox: Outbox, sites: dict[str, Site]) -> None:
        self._config, self._control, self._outbox, self._sites = config, control, outbox, sites
        self.checks_external = False
        # Asked about each link that would be queued; true if it was dealt with elsewhere.
        self.divert: Callable[[str, str, Link], bool] | None = None
        self._targets: dict[str, dict[str, Target]] = {}  # by host and URL
        self._hrefs: dict[str, dict[str, dict[str, Target | None]]] = {}  # by the page's host, its base and the href
        self._judge_versions: dict[str, int] = {}
        self._domain_links: set[tuple[str, str]] = set()
        self._cached = 0
        self._control_version = control.version

    def _drop_stale(self, site: Site) -> None:
        if self._cached > _MAX_CACHED or self._control_version != self._control.version:
            self._targets, self._hrefs, self._judge_versions, self._domain_links = {}, {}, {}, set()
            self._cached, self._control_version = 0, self._control.version
        if self._judge_versions.setdefault(site.host, site.judge.version) != site.judge.version:
            self._judge_versions[site.host] = site.judge.version
            self._targets.pop(site.host, None)
            self._hrefs.pop(site.host, None)

    def target(self, url: str) -> Target:
        if "@" in url:
            url = split_credentials(url)[0]
        host = host_of(url)
        known = self._targets.get(host) or self._targets.setdefault(host, {})
        if (target := known.get(url)) is None:
            target = known[url] = Target(url, host)
            self._cached += 1
        return target

    def resolve(self, site: Site, document: Document, *, keep_routes: bool = False) -> dict[Target, str]:
        """The page's targets, each with an href that leads to it."""
        self._drop_stale(site)
        base = document.base
        caches = self._hrefs.setdefault(site.host, {})
        # Most hrefs mean the same on every page of an origin, and most others on every page of a folder.
        rooted = caches.setdefault(origin_of(base), {})
        relative = None
        found: dict[Target | None, str] = {}
        for href in document.hrefs:
            target = rooted.get(href)
            if target is None:
                plain, _, fragment = href.partition("#")
                if fragment.startswith(("/", "!")):
                    found[self._route(site, base, href, keep_routes)] = href
                    continue
                if plain.startswith(("/", "http://", "https://")):
                    cache = rooted
                elif (plain[:1].isalnum() and ":" not in plain) or plain.startswith("."):
                    if relative is None:
                        relative = caches.setdefault(
                            base.partition("?")[0].partition("#")[0].rpartition("/")[0] + "/", {}
                        )
                    cache = relative
                elif plain:
                    cache = {}
                else:
                    continue
                if plain not in cache:
                    cache[plain] = self._look_up(base, plain)
                    self._cached += 1
                target = cache[plain]
            found[target] = href
        found.pop(None, None)
        return found  # type: ignore[return-value]

    def _look_up(self, base: str, href: str) -> Target | None:
        # Most links to other sites are written just as they resolve.
        known = self._targets.get(href.partition("://")[2].partition("/")[0].partition(":")[0])
        if known and (target := known.get(href)):
            return target
        url = resolve(base, href)
        return self.target(url) if url else None

    def _route(self, site: Site, base: str, href: str, is_rendered: bool) -> Target | None:
        """`#/...` and `#!...` name pages only on a site that is rendered."""
        if (url := resolve(base, href, keep_routes=True)) is None:
            return None
        host = host_of(url)
        is_page = (is_rendered and host == site.host) or self._config.sites.of(host).render == "always"
        return self.target(url if is_page else url.partition("#")[0])

    def follow(self, ticket: Ticket, targets: Sequence[Target], anchors: Sequence[str] = (), priority: int = 0) -> None:
        """Offer a page's links to the frontier."""
        strategy, depth = self._control.strategy, ticket.depth + 1
        count = len(targets)
        if strategy.merge == "first":
            anchors = [anchor for anchor, each in zip(anchors, targets, strict=False) if each.depth > depth]
            targets = [each for each in targets if each.depth > depth]
        if not targets:
            return
        scores = strategy.score_links(self.source(ticket, count), [each.url for each in targets], anchors)
        # A page's links count once, not on every visit.
        adds = strategy.merge == "add" and ticket.changed is None
        for target, score in zip(targets, scores, strict=True):
            if target.closed:
                target.depth = 0
            else:
                self.offer(ticket, target, Link(0, b"", depth, score=score, gain=score * adds), priority=priority)

    def source(self, ticket: Ticket, link_count: int, depth: int | None = None) -> Source:
        reading, record = ticket.reading, ticket.record
        queued = record is not None and record.status == Status.QUEUED
        score = record.score - ticket.details.priority * PRIORITY_STEP if record and queued else 0.0
        text, title = (reading.text or "", reading.title or "") if reading else ("", "")
        return Source(
            ticket.url, ticket.depth if depth is None else depth, score, sequence_now(), text, title, link_count
        )

    def offer(
        self, ticket: Ticket, target: Target, link: Link, *, priority: int = 0, kind: Kind = Kind.PAGE
    ) -> Refusal | None:
        """Complete a link that has its depth and its score, and send it unless it is refused."""
        url, host, site = target.url, target.host, ticket.site
        details = Details(shorten(url, host), kind, priority=priority)
        if host == site.host and ticket.record:
            link.parent = ticket.record.key
        else:
            details.referrer = ticket.url
        refusal = self.refuse(url, host, link.depth, kind, listed=ticket.details.kind == Kind.SITEMAP)
        first_time = target.depth == _NEVER
        target.depth = min(target.depth, link.depth)
        if refusal is None and host != site.host:
            self._count_domain_link(site, host)
        if refusal and refusal.reason == Reason.OUT_OF_SCOPE and self.checks_external:
            details.kind, link.key = Kind.CHECK, check_key(url)
            self.send(url, host, link, details)
            target.closed = True
            return None
        refusal = self.judge_and_send(url, host, link, details, refusal)
        target.key = link.key
        if refusal:
            target.closed = refusal.reason != Reason.TOO_DEEP
            self._outbox.tallies[f"skipped/{refusal.reason}"] += first_time
        return refusal

    def refuse(self, url: str, host: str, depth: int, kind: Kind, *, listed: bool = False) -> Refusal | None:
        """What the user ruled out. Sitemaps and a page's assets may lie anywhere."""
        if blocked := self._control.blocks(url):
            return blocked
        if kind != Kind.PAGE:
            return self._control.scope.denies(url)
        refusal = self._control.scope.refuse(url, host, listed=listed)
        if refusal is None and 0 < self._config.depth_limit < depth:
            return Refusal(Reason.TOO_DEEP, f"DEPTH_LIMIT={self._config.depth_limit}")
        return refusal

    def verdict(self, url: str, host: str) -> Verdict:
        if site := self._sites.get(host):
            return site.judge.judge(url)
        return judge_url(url, detectors_of(self._config.sites.of(host)))

    def judge_and_send(
        self, url: str, host: str, link: Link, details: Details, refusal: Refusal | None = None
    ) -> Refusal | None:
        """Give a link its key, and queue, park or refuse it as its site's trap rules say."""
        verdict = self.verdict(url, host)
        link.key = verdict.key
        if refusal is None and verdict.refusal:
            refusal, link.group = verdict.refusal, verdict.group
        if refusal:
            link.status, link.force = Status.PARKED if link.group else Status.REFUSED, False
            details.reason, details.evidence = refusal
            if not link.group:
                # Kept only to be explained, and a trap's URLs can be huge.
                details.location, details.request = details.location[:500], b""
        else:
            details.priority -= verdict.demoted
        self.send(url, host, link, details)
        if verdict.variant and not refusal:
            details.reason, details.evidence = Reason.SAME_PAGE, "differs from a known URL only by a session ID"
            self._outbox.tallies[f"skipped/{Reason.SAME_PAGE}"] += 1
            key, group = verdict.variant
            self._outbox.add(host, Link(key, pack(details), link.depth, link.parent, status=Status.PARKED, group=group))
        return refusal

    def send(self, url: str, host: str, link: Link, details: Details) -> None:
        if self._config.crawl_boost:
            details.priority += self._config.boost(url)
        link.score += details.priority * PRIORITY_STEP
        link.details = pack(details)
        if link.status == Status.QUEUED:
            if self.divert and self.divert(url, host, link):
                return
            site = self._sites.get(host)
            if site and (link.score > site.lowest_score or link.gain or link.force):
                site.stale = True
        self._outbox.add(host, link)

    def add_beside(self, ticket: Ticket, urls: Iterable[str], kind: Kind, depth: int | None = None) -> None:
        """Sitemaps, feeds or assets: they go before other pages, and by default are as deep as the page."""
        depth = ticket.depth if depth is None else depth
        for url in urls:
            target = self.target(url)
            if not target.beside:
                self.offer(ticket, target, Link(0, b"", depth), priority=1, kind=kind)
                target.beside, target.depth = True, 0

    def note_fetched(self, ticket: Ticket) -> None:
        target = self.target(ticket.url)
        target.closed, target.depth = True, 0
        target.key = ticket.record.key if ticket.record else target.key

    def _count_domain_link(self, site: Site, host: str) -> None:
        pair = (site.domain.name, registered_domain(host))
        if pair[0] != pair[1] and pair not in self._domain_links:
            self._domain_links.add(pair)
            self._outbox.domain_links.add(pair)
