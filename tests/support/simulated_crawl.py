"""A breadth-first crawl of one site with no network, which keeps the frontier's side of SiteJudge's contract."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from crawler.content.html.document import Document, parse_html
from crawler.content.urls import resolve, target_of
from crawler.policy.waste import Detectors, Findings, Note, SiteJudge

ORIGIN = "http://site.test"
BATCH_URLS = 8
MAX_PARKED_A_GROUP = 1000


class Reply(NamedTuple):
    """What a simulated site answers."""

    body: str = ""
    status: int = 200
    location: str = ""


Site = Callable[[str], Reply]


class QueuedUrl(NamedTuple):
    """A URL that waits in the simulated frontier."""

    url: str
    key: int
    referrer: str | None
    sampled: int = 0


@dataclass
class SimulatedCrawl:
    """Crawls a function that stands for a site, and records what was fetched and learned."""

    site: Site
    detectors: Detectors = field(default_factory=Detectors)
    reload: bool = False  # save and load the judge after each batch, as when another worker leases the site

    def __post_init__(self) -> None:
        self.judge = SiteJudge("site.test", self.detectors, None)
        self.fetched: list[str] = []
        self.findings: dict[str, Findings] = {}
        self.notes: list[Note] = []
        self._queue: deque[QueuedUrl] = deque()
        self._demoted: deque[QueuedUrl] = deque()
        self._parked: defaultdict[int, dict[int, QueuedUrl]] = defaultdict(dict)
        self._seen: set[int] = set()
        self._link_cache: set[str] = set()

    def run(self, start: str = "/", max_fetches: int = 3000) -> "SimulatedCrawl":
        self._add(ORIGIN + start, None)
        while len(self.fetched) < max_fetches and (batch := self._refill()) is not None:
            for entry in batch:
                self._take(entry)
            if probe := self.judge.take_probe():
                reply, document = self._fetch(ORIGIN + probe)
                self.judge.observe_probe(reply.status, document)
            if self.reload:
                self.judge = SiteJudge("site.test", self.detectors, self.judge.dump())
        return self

    def subjects(self, kind: str) -> list[str]:
        return [note.subject for note in self.notes if note.kind == kind]

    def _refill(self) -> list[QueuedUrl] | None:
        queue = self._queue or self._demoted
        groups = self.judge.take_samples(idle=not queue)
        if not (queue or groups):
            return None
        samples = [self._sample(group) for group in groups if self._parked[group]]
        return samples + [queue.popleft() for _ in range(min(BATCH_URLS, len(queue)))]

    def _sample(self, group: int) -> QueuedUrl:
        # The least key is as good as a random choice.
        entry = self._parked[group].pop(min(self._parked[group]))
        self._seen.add(entry.key)
        return entry._replace(sampled=group)

    def _add(self, url: str, referrer: str | None) -> None:
        verdict = self.judge.judge(url)
        entry = QueuedUrl(url, verdict.key, referrer)
        if verdict.variant and verdict.variant[0] not in self._seen:
            self._park(entry._replace(key=verdict.variant[0]), verdict.variant[1])
        if verdict.key in self._seen:
            return
        if not verdict.refusal:
            self._seen.add(verdict.key)
            (self._demoted if verdict.demoted else self._queue).append(entry)
        elif verdict.group:
            self._park(entry, verdict.group)

    def _park(self, entry: QueuedUrl, group: int) -> None:
        if len(self._parked[group]) < MAX_PARKED_A_GROUP:
            self._parked[group].setdefault(entry.key, entry)

    def _take(self, entry: QueuedUrl) -> None:
        if not entry.sampled:
            verdict = self.judge.judge(entry.url)
            if verdict.refusal or verdict.key != entry.key:
                self._seen.discard(entry.key)
                self._add(entry.url, entry.referrer)
                return
        url = entry.url
        reply, document = self._fetch(url)
        while reply.location:
            target = resolve(url, reply.location)
            self.judge.observe_redirect(url, target)
            if self.judge.judge(target).key != self.judge.judge(url).key:
                self._add(target, entry.referrer)
                return
            url = target
            reply, document = self._fetch(url)
        self._observe(entry._replace(url=url), reply.status, document)

    def _fetch(self, url: str) -> tuple[Reply, Document | None]:
        self.fetched.append(target_of(url))
        reply = self.site(target_of(url))
        return reply, parse_html(reply.body.encode(), url) if reply.status == 200 else None

    def _observe(self, entry: QueuedUrl, status: int, document: Document | None) -> None:
        links = [resolve(entry.url, href) for href in document.hrefs] if document else []
        links = [link for link in links if link and link.startswith(ORIGIN) and link not in self._link_cache]
        version = self.judge.version
        findings = self.judge.observe(entry.url, entry.referrer, status, document, links, entry.sampled)
        self.findings[target_of(entry.url)] = findings
        self.notes += findings.notes
        self._seen.update(findings.aliases)
        if self.judge.version != version:
            self._link_cache.clear()
        for group in findings.revive:
            for parked in self._parked.pop(group, {}).values():
                self._add(parked.url, parked.referrer)
        self._link_cache.update(links)
        for link in links:
            self._add(link, entry.url)
