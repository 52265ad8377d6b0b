"""Compares a page with its last visit, and plans the next one."""

import asyncio
import contextlib
import logging
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from scrapy.http import Response

from crawler.archive.reader import read_capture
from crawler.archive.replay import read_captured
from crawler.config import Config, SiteConfig
from crawler.content.changes.diff import text_diff
from crawler.content.changes.snapshot import Snapshot, check_selector, compare, snapshot, snapshot_bytes
from crawler.content.page import Reading
from crawler.content.urls import normalise
from crawler.errors import CrawlError
from crawler.frontier.sites.ticket import Ticket
from crawler.frontier.state.clock import RunClock
from crawler.frontier.state.outbox import Outbox
from crawler.model import Kind
from crawler.policy.recrawl import History, Intervals, Visit, load_policy, record, urgency
from crawler.policy.recrawl.importance import read_importance
from crawler.policy.recrawl.links import count_new_links, sketch_links

logger = logging.getLogger(__name__)

POLICY_TALLIES = "recrawl/"
INTERVAL_TALLIES = "interval/"

_MAX_VALIDATOR_BYTES = 200
_WASTEFUL_FLAGS = frozenset({"soft_404", "hidden_text", "keyword_stuffing", "doorway", "cloaking", "mirror"})


@lru_cache(maxsize=1024)
def _intervals(config: SiteConfig) -> Intervals:
    return Intervals(config.recrawl_initial_interval, config.recrawl_min_interval, config.recrawl_max_interval)


def is_wasteful(ticket: Ticket) -> bool:
    return bool(ticket.past.duplicate_of) or not _WASTEFUL_FLAGS.isdisjoint(ticket.past.flags)


def take_snapshot(ticket: Ticket, response: Response) -> Snapshot:
    reading, config = ticket.reading, ticket.site.config
    if reading and reading.document:
        return snapshot(reading.document, watch=config.recrawl_watch, ignore=config.recrawl_ignore)
    if reading and reading.text:
        return snapshot_bytes(reading.text.encode(errors="replace"))
    return snapshot_bytes(response.body)


class Revisits:
    def __init__(self, config: Config, outbox: Outbox, clock: RunClock) -> None:
        self._config, self._outbox, self._clock = config, outbox, clock
        self.policy = load_policy(config.recrawl_policy, config.recrawl_budget or None)
        self._policy_failed = False
        self._importance = read_importance(config.recrawl_importance_file) if config.recrawl_importance_file else {}
        for site in config.sites.all():
            for selector in site.recrawl_watch + site.recrawl_ignore:
                check_selector(selector)

    @staticmethod
    def applies_to(ticket: Ticket) -> bool:
        request, enabled = ticket.request, ticket.site.config.recrawl_enabled
        if ticket.record is None or request is None or ticket.details.kind != Kind.REQUEST:
            return enabled and ticket.record is not None
        # A callback yields its `dont_filter` requests anew on each visit, and a POST may have effects.
        repeatable = request.method == "GET" and (not request.dont_filter or request.meta.get("is_start_request"))
        return bool(request.meta.get("recrawl", enabled and repeatable))

    @staticmethod
    def validators(ticket: Ticket) -> dict[bytes, bytes]:
        past = ticket.past
        # A duplicate's text is needed again, since its original may have changed or gone.
        if not past.content or past.duplicate_of:
            return {}
        offered = {b"If-None-Match": past.etag, b"If-Modified-Since": past.last_modified}
        return {name: value for name, value in offered.items() if value}

    @staticmethod
    def has_moved(ticket: Ticket) -> bool:
        """For a redirect. A known page that moved for good is forgotten under its old URL."""
        if ticket.status not in (301, 308) or ticket.again or ticket.error or not ticket.past.content:
            return False
        _forget_content(ticket)
        return True

    def compare(self, ticket: Ticket, response: Response, fields: dict[str, Any] | None = None) -> str | None:
        """Returns the change; None for an error, which is no change. `ticket.past` is brought up to date."""
        past, status, change = ticket.past, response.status, None
        if status == 304 and past.content:
            change = "unchanged"
        elif status in (404, 410) and past.content:
            change = "gone"
            _forget_content(ticket)
        elif 200 <= status < 300:
            change = self._compare_content(ticket, response, fields)
        if change:
            ticket.changed = None if change == "new" else change != "unchanged"
            ticket.facts["change"] = change
        return change

    def _compare_content(self, ticket: Ticket, response: Response, fields: dict[str, Any] | None) -> str:
        past, now = ticket.past, ticket.snapshot or take_snapshot(ticket, response)
        ticket.facts["content_hash"] = now.content_hash
        known = bool(past.content)
        changed, past.content = compare(past.content, now) if known else (True, now.state)
        if fields is not None:
            before = past.fields or {}
            differing = {name for name in fields.keys() & before.keys() if fields[name] != before[name]}
            ticket.facts["field_changes"] = {name: {"old": before[name], "new": fields[name]} for name in differing}
            changed, past.fields = changed or bool(differing), fields
        # A rendered page's shell may stay the same while what it shows does not.
        headers = {} if ticket.facts.get("rendered") else response.headers
        past.etag, past.last_modified = (
            value if len(value := headers.get(name) or b"") <= _MAX_VALIDATOR_BYTES else b""
            for name in (b"ETag", b"Last-Modified")
        )
        return "new" if not known else "changed" if changed else "unchanged"

    async def describe_change(self, ticket: Ticket, read_pdf: Callable[[Reading | None], None]) -> None:
        """Compare the page with its earlier version, if that is in this worker's archive."""
        reading, copy = ticket.reading, ticket.past.copy
        if reading and reading.document:
            sketch = sketch_links(reading.document.hrefs)
            ticket.new_links, ticket.past.links = count_new_links(ticket.past.links, sketch), sketch
        if reading is None or copy is None:
            return

        def against_archive() -> None:
            capture = read_capture(self._config.archive_folder / copy.file, copy.offset)
            earlier = read_captured(capture, self._config.robots_token)
            read_pdf(earlier)
            if earlier and earlier.text is not None and reading.text is not None and not reading.noindex:
                ticket.facts["diff"] = text_diff(earlier.text, reading.text) or None
            if earlier and earlier.document and reading.document:
                ticket.new_links = len(set(reading.document.hrefs).difference(earlier.document.hrefs))

        with contextlib.suppress(OSError, CrawlError):
            await asyncio.to_thread(against_archive)

    def plan(self, ticket: Ticket, *, transient: bool) -> tuple[float | None, float]:
        """When the page is due again, if ever, and its score once it is. `transient` is for a failure that may pass."""
        past, history, site, now = ticket.past, ticket.past.plan, ticket.site, self._clock.now()
        applies, intervals = self.applies_to(ticket), _intervals(site.config)
        past.first_visit_at = past.first_visit_at or now
        if transient:
            if ticket.details.kind == Kind.REQUEST and not applies:
                return None, 0.0
            # Soon at first, then ever less often for as long as it keeps failing.
            failing_for = now - (past.last_visit_at + history.interval if past.last_visit_at else past.first_visit_at)
            soon = min(self._clock.next_run_in, intervals.minimum)
            return (soon if failing_for < intervals.initial else min(failing_for / 2, intervals.maximum)), 0.0
        elapsed, past.last_visit_at = now - past.last_visit_at, now
        if ticket.facts.get("change") not in (None, "unchanged"):
            past.changed_at = now
        if not applies:
            if history.memo and (forget := getattr(self.policy, "forget", None)):
                forget(history)
            return None, 0.0
        importance = self._importance_of(ticket)
        # What still is an error or a redirect has not changed; what no longer is one has.
        changed = None if not history.visits else ticket.facts.get("change") == "new" or bool(ticket.changed)
        changed = changed and ticket.facts.get("change") != "gone"
        wasteful = is_wasteful(ticket) or not past.content
        visit = Visit(
            ticket.url, changed, elapsed, ticket.new_links, importance, wasteful, intervals, site.state.recrawl
        )
        if history.interval:
            self._outbox.tallies[_interval_tally(history.interval)] -= 1
        record(history, visit)
        history.interval = self._ask_policy(history, visit)
        self._outbox.tallies[_interval_tally(history.interval)] += 1
        return history.interval, urgency(history, importance)

    def _ask_policy(self, history: History, visit: Visit) -> float:
        """A mistake in a user's policy must neither hammer a site nor keep a page from being acknowledged."""
        try:
            if math.isnan(seconds := float(self.policy.plan(history, visit))):
                raise ValueError("the interval is not a number")
        except Exception as error:
            seconds = visit.intervals.initial
            if not self._policy_failed:
                self._policy_failed = True
                logger.error("RECRAWL_POLICY failed on %s (%r). Such pages get the initial interval.", visit.url, error)
        return visit.intervals.clamp(seconds)

    def _importance_of(self, ticket: Ticket) -> float:
        if self._importance:
            return self._importance.get(normalise(ticket.url), 0.1)
        # Without visit counts, links stand in: those from other domains, and the few that lead here from a seed.
        return (1 + math.log1p(ticket.site.domain.linking_domains) / 4) * 3 / (1 + min(ticket.depth, 5))

    def give_tallies(self) -> None:
        if take := getattr(self.policy, "take_tallies", None):
            for name, change in take().items():
                self._outbox.tallies[POLICY_TALLIES + name] += change

    def use_totals(self, tallies: dict[str, float]) -> None:
        if use := getattr(self.policy, "use_totals", None):
            use({n.removeprefix(POLICY_TALLIES): v for n, v in tallies.items() if n.startswith(POLICY_TALLIES)})


def _forget_content(ticket: Ticket) -> None:
    past = ticket.past
    past.content, past.fields, past.flags, past.duplicate_of, past.similarity = b"", None, [], "", 0.0
    ticket.signature, ticket.reindex = None, True


def _interval_tally(seconds: float) -> str:
    """By powers of two of seconds."""
    return f"{INTERVAL_TALLIES}{max(0, math.frexp(seconds)[1] - 1)}"
