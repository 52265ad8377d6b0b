"""Reads each reply once, and lets its site's judge learn from it."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterable

from scrapy import Request
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from crawler.config import Config
from crawler.content.html.document import Document
from crawler.content.page import Reading, content_type_in, read_reply
from crawler.content.spam import cloaked
from crawler.content.stepwise import Steps, at_once
from crawler.content.urls import origin_of
from crawler.frontier.commit.revisits import take_snapshot
from crawler.frontier.queue.links import Links
from crawler.frontier.sites.site import Site
from crawler.frontier.sites.ticket import Ticket
from crawler.frontier.state.control import Control
from crawler.frontier.state.outbox import Outbox
from crawler.model import Details, Kind, Link, Status, pack
from crawler.pages.lockstep import Lockstep
from crawler.policy.waste.site import Note
from crawler.reasons import Reason

logger = logging.getLogger(__name__)

_ALIAS = pack(Details("*", reason=Reason.SAME_PAGE, evidence="it was fetched under a URL with a session ID"))
_CLOAKING_SAMPLE = 20
_MAX_UNACKNOWLEDGED = 5000
_BROWSER_HEADERS = {
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0 Safari/537.36",
    "Accept-Language": "en-US,en;q=0.9",
}


class Inspection:
    def __init__(
        self,
        config: Config,
        control: Control,
        links: Links,
        outbox: Outbox,
        lockstep: Lockstep,
        download: Callable[[Request], Awaitable[Response]],
    ) -> None:
        self._control, self._links, self._outbox, self._download = control, links, outbox, download
        self._agent = config.robots_token
        self._lockstep = lockstep
        self._unshingled: list[Document] = []
        self._probes: set[asyncio.Task[None]] = set()

    def _read(self, response: Response, *, parse: bool = True) -> Reading:
        url, header = response.url, response.headers.getlist
        if not parse or not 200 <= response.status < 300:
            return Reading(url, "other", content_type_in(header), b"")
        anchors = self._control.strategy.needs_anchors
        return read_reply(url, header, response.body, self._agent, anchors=anchors)

    def inspect(self, ticket: Ticket, response: Response) -> None:
        at_once(self._inspect(ticket, response))

    def inspect_with_others(self, ticket: Ticket, response: Response) -> Awaitable[None]:
        """Cheaper, when several replies arrive together."""
        return self._lockstep.run(self._inspect(ticket, response), len(response.body))

    def _inspect(self, ticket: Ticket, response: Response) -> Steps[None]:
        details = ticket.details
        reading = ticket.reading = self._read(response, parse=details.kind != Kind.CHECK)
        if details.kind not in (Kind.PAGE, Kind.REQUEST):
            return
        document = reading.document
        # Links first, so that they outlast a fault in what follows.
        if document and not reading.nofollow:
            found = self._links.resolve(ticket.site, document, keep_routes=bool(ticket.facts.get("rendered")))
            ticket.targets = list(found)
            if document.anchors:
                ticket.anchors = [document.anchors.get(href, "") for href in found.values()]
        if document and ticket.follows_links:
            # Begun in the parser's step, while the tree is still in the core's cache.
            ticket.snapshot = take_snapshot(ticket, response)
        # Another spider may want data that is not text, so only its text pages are evidence.
        evidence = details.judged and (details.kind == Kind.PAGE or reading.text or response.status >= 400)
        if evidence and ticket.record and not ticket.past.last_visit_at:
            self._unshingled += [document] if document else []
            yield
            if self._unshingled:
                # The first page of a group to get here does it for all.
                documents, self._unshingled = self._unshingled, []
                Document.shingle_ahead(documents)
            yield
            yield from self._learn(ticket, response.status, document)

    def _learn(self, ticket: Ticket, status: int, document: Document | None) -> Steps[None]:
        site, record = ticket.site, ticket.record
        assert record
        unobserved = [each for each in ticket.targets if not each.observed and each.host == site.host]
        new_links = [each.url for each in unobserved]
        for target in unobserved:
            target.observed = True
        pending = site.state.unacknowledged
        again = record.key in pending
        if len(pending) < _MAX_UNACKNOWLEDGED:
            pending.add(record.key)
        findings = site.judge.observe(ticket.url, ticket.referrer, status, document, new_links, record.group, again)
        site.unsaved = True
        ticket.past.flags = findings.flags
        if findings.revive:
            site.revive += findings.revive
            site.stale = site.save_now = True
        for key in findings.aliases:
            if key != record.key:
                self._outbox.add(site.host, Link(key, _ALIAS, status=Status.SKIPPED))
        self.report(site, findings.notes)
        if path := site.judge.take_probe():
            probe = asyncio.create_task(self._probe(site, origin_of(ticket.url) + path))
            self._probes.add(probe)
            probe.add_done_callback(self._probes.discard)
        yield
        ticket.signature = findings.sign()
        ticket.reindex = ticket.signature is not None

    def sign(self, ticket: Ticket) -> None:
        """For a page that changed since its signature and its flags were made."""
        document = ticket.reading and ticket.reading.document
        if not ticket.reindex and ticket.past.last_visit_at:
            judge, past = ticket.site.judge, ticket.past
            past.flags = judge.flags_of(ticket.url, document) if document else []
            ticket.signature = judge.read(document) if document and "soft_404" not in past.flags else None
            ticket.reindex = True

    def report(self, site: Site, notes: Iterable[Note]) -> None:
        for note in notes:
            logger.info("%s: %s: %s (%s)", site.host, note.kind, note.subject, note.evidence)
            self._outbox.note("findings", host=site.host, kind=note.kind, subject=note.subject, evidence=note.evidence)
            self._outbox.tallies[f"findings/{note.kind}"] += 1

    async def _fetch_aside(self, url: str, headers: dict[str, str] | None = None) -> tuple[int, Document | None] | None:
        meta = dict.fromkeys(("dont_redirect", "dont_retry", "verbatim_url", "crawler_queued"), True)
        with contextlib.suppress(Exception):  # whatever goes wrong, there is just no evidence
            response = await self._download(Request(url, NO_CALLBACK, headers=headers, meta=meta, dont_filter=True))
            return response.status, self._read(response).document
        return None

    async def _probe(self, site: Site, url: str) -> None:
        if answer := await self._fetch_aside(url):
            site.judge.observe_probe(*answer)
            site.unsaved = True

    async def check_cloaking(self, ticket: Ticket) -> None:
        """Fetch a sample of the pages that we were served again, as a browser. The copy is compared and thrown away."""
        ours = ticket.reading and ticket.reading.document
        if ours and ticket.record and (not ticket.depth or ticket.record.key % _CLOAKING_SAMPLE == 0):
            _, theirs = await self._fetch_aside(ticket.url, _BROWSER_HEADERS) or (0, None)
            if theirs and cloaked(ours, theirs):
                ticket.past.flags.append("cloaking")
