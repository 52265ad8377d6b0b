"""Turns a finished fetch into its archive records, its links and its outcome, in that order."""

import logging

from msgspec.structs import replace

from crawler.config import Config
from crawler.content.stepwise import Steps
from crawler.content.urls import host_of
from crawler.frontier.commit.output import Output
from crawler.frontier.commit.revisits import Revisits, is_wasteful
from crawler.frontier.queue.links import Links
from crawler.frontier.queue.picker import Picker
from crawler.frontier.queue.ranking import Ranking
from crawler.frontier.queue.robots_fetcher import GUESSED_SITEMAP
from crawler.frontier.sites.ticket import Ticket
from crawler.frontier.state.outbox import Outbox
from crawler.model import PRIORITY_STEP, Ack, Kind, Record, Status, pack, shorten
from crawler.policy.recrawl import is_list_page

logger = logging.getLogger(__name__)

_TALLIES = {Kind.ASSET: "assets", Kind.CHECK: "checks"}


class Settling:
    def __init__(
        self,
        config: Config,
        picker: Picker,
        links: Links,
        revisits: Revisits,
        ranking: Ranking,
        output: Output,
        outbox: Outbox,
    ) -> None:
        self._config, self._picker, self._links, self._revisits = config, picker, links, revisits
        self._ranking, self._output, self._outbox = ranking, output, outbox
        self.last_failure = ""

    def settle(self, ticket: Ticket, record: Record) -> Steps[None]:
        site = ticket.site
        site.open.pop(record.key, None)
        if ticket in self._picker.awaited:
            self._picker.awaited.remove(ticket)
            site.stale = True
        if ticket.announced:
            site.state.suspects.pop(record.key, None)
            site.state.careful_pages = max(0, site.state.careful_pages - 1)
            site.save_now = True
        if ticket.interrupted:
            site.stale = True
        elif ticket.refusal:
            self._picker.skip(ticket, ticket.refusal)
        elif ticket.again:
            if ticket.again.redirects != ticket.details.redirects:
                self._archive(ticket)
            score = record.score + (ticket.again.priority - ticket.details.priority) * PRIORITY_STEP
            site.acks.append(Ack(record.key, Status.QUEUED, score, details=pack(ticket.again)))
            site.stale = True
        else:
            yield
            self._archive(ticket)
            yield
            self._follow_links(ticket, record)
            site.state.unacknowledged.discard(record.key)
            site.acks.append(self._outcome(ticket, record))

    def _archive(self, ticket: Ticket) -> None:
        if (capture := ticket.capture) is None:
            return
        unchanged = ticket.facts.get("change") == "unchanged"
        capture.facts = {"kind": ticket.details.kind.name.lower(), **{k: v for k, v in ticket.facts.items() if v}}
        if ticket.record and not unchanged and _replaces_page(ticket):
            capture.facts["replaces"] = f"{ticket.record.key:016x}"
        if "id" in ticket.facts and (ticket.reading is None or ticket.details.kind == Kind.CHECK):
            capture.facts["read"] = "headers" if ticket.reading else "status" if ticket.status else "nothing"
        capture.same_as = ticket.past.copy if unchanged else None
        place = self._output.archive(capture)
        if capture.same_as is None and "content_hash" in ticket.facts:
            ticket.past.copy = place

    def _follow_links(self, ticket: Ticket, record: Record) -> None:
        self._links.note_fetched(ticket)
        if not ticket.follows_links:
            return
        priority = -1 if is_wasteful(ticket) else int(bool(ticket.changed) and is_list_page(ticket.past.plan))
        self._links.follow(ticket, ticket.targets, ticket.anchors, priority)
        if ticket.changed is not False:
            self._ranking.record(record.key, ticket.targets)

    def _outcome(self, ticket: Ticket, record: Record) -> Ack:
        past, status, details = ticket.past, ticket.status, ticket.details
        transient = ticket.transient if status is None else status >= 500 or status in self._config.retry_http_codes
        error = ticket.error or (f"HTTP {status}" if status and status >= 400 else "")
        only_guessed = details.kind == Kind.SITEMAP and ticket.url.endswith(GUESSED_SITEMAP) and status is not None
        failed = bool(error) and not only_guessed
        if details.kind != Kind.SITEMAP:
            self._count(ticket, error)
        past.status, past.error = status or 0, error
        if not (status and 300 <= status < 400):
            past.redirect = ""
        due_in, score = self._revisits.plan(ticket, transient=transient and not only_guessed)
        outcome = Ack(record.key, Status.FAILED if failed else Status.FETCHED, score, due_in, history=pack(past))
        if details.redirects or details.attempts or details.reason:
            outcome.details = pack(
                replace(
                    details, location=self._as_linked(ticket, record), redirects=(), attempts=0, reason="", evidence=""
                )
            )
        if details.request and due_in is None:
            # It is never sent again, and its headers, cookies and body may be large or secret.
            outcome.details = pack(replace(details, request=b"", attempts=0, reason="", evidence=""))
        return outcome

    def _as_linked(self, ticket: Ticket, record: Record) -> str:
        """The next visit starts before any redirect that only added a session ID."""
        host = ticket.site.host
        for url in ticket.details.redirects:
            if host_of(url) == host and ticket.site.judge.judge(url).key == record.key:
                return shorten(url, host)
        return ticket.details.location

    def _count(self, ticket: Ticket, error: str) -> None:
        tallies = self._outbox.tallies
        tallies[f"status/{ticket.status or 'none'}"] += 1
        if change := ticket.facts.get("change"):
            tallies[f"change/{change}"] += 1
        if change != "unchanged":
            for flag in ticket.past.flags:
                tallies[f"flags/{flag}"] += 1
        if not error:
            is_redirect = ticket.status and 300 <= ticket.status < 400 and not change
            tallies["redirects" if is_redirect else _TALLIES.get(ticket.details.kind, "pages")] += 1
            return
        tallies["failures"] += 1
        self.last_failure = f"{ticket.url}: {error}"
        logger.info("Failed: %s (%s)", ticket.url, error)
        if error != ticket.past.error:
            self._outbox.note("broken", url=ticket.url, status=ticket.status, error=error, referrer=ticket.referrer)


def _replaces_page(ticket: Ticket) -> bool:
    """Whether an export should show this visit in place of the page's earlier ones."""
    if "change" in ticket.facts:
        return "id" in ticket.facts
    if ticket.past.content:
        return False  # neither an error nor a detour hides a page that was read
    moved = 300 <= (ticket.status or 0) < 400 and ticket.past.redirect and not (ticket.again or ticket.error)
    return "id" in ticket.facts or bool(moved and ticket.past.first_visit_at)
