"""Chooses a site's next fetch, and settles the URLs on the way that must not be fetched.

Invariant: every URL that was not fetched has a named reason.
"""

import logging
from collections.abc import Callable

from msgspec.structs import replace
from scrapy.exceptions import IgnoreRequest

from crawler.config import Config
from crawler.content.urls import origin_of
from crawler.frontier.queue.links import Links
from crawler.frontier.sites.failures import SiteDown
from crawler.frontier.sites.site import Site
from crawler.frontier.sites.ticket import Ticket
from crawler.frontier.state.clock import RunClock
from crawler.frontier.state.control import Control
from crawler.frontier.state.outbox import Outbox
from crawler.model import PRIORITY_STEP, Ack, Kind, Link, Status, pack
from crawler.policy.robots import Robots
from crawler.reasons import Reason, Refusal

logger = logging.getLogger(__name__)

# A fetch that was announced this often and never ended runs with no other such fetch; then it is set aside.
_STRIKES_TO_ISOLATE, _STRIKES_TO_SET_ASIDE = 2, 4
_MAX_GIVEN_UP = 100
_MAY_BE_LIFTED = (Reason.ROBOTS, Reason.KILLS_WORKER, Reason.BLOCKED, Reason.DENIED, Reason.OTHER_SHARD)


class Picker:
    def __init__(self, config: Config, control: Control, links: Links, outbox: Outbox, clock: RunClock) -> None:
        self._config, self._control, self._links, self._outbox, self._clock = config, control, links, outbox, clock
        self._token = config.robots_token
        self._isolated: Ticket | None = None
        self.disown: Callable[[Ticket], Refusal | None] | None = None  # asked before any stored URL is fetched
        self.full_domains: set[str] = set()
        self.awaited: set[Ticket] = set()  # pages whose sites do nothing until their links are stored

    def pick(self, site: Site) -> Ticket | None:
        """The next fetch. One with a `doom` only has to be reported, and sends nothing."""
        while site.may_start and (ticket := site.extras.popleft() if site.extras else self._take(site)):
            if ticket.refusal:
                return ticket
            origin = origin_of(ticket.url)
            outage = site.state.outages.get(origin)
            if outage and self._clock.is_this_run(outage.since):
                if self._give_up(ticket, outage.error):
                    return ticket
                continue
            robots = self._robots(site, origin)
            if robots is None:
                site.extras.appendleft(ticket)
                if site.downloads:
                    return None
                errand = Ticket(f"{origin}/robots.txt", robots_for=origin)
                errand.site = site
                return errand
            if robots.allows(ticket.url) or (ticket.request and ticket.request.meta.get("dont_obey_robotstxt")):
                if site.state.careful_pages and ticket.record and not self._announce(ticket, ticket.record.key):
                    return None
                site.given_up = 0
                return ticket
            refusal = Refusal(Reason.ROBOTS, f"disallowed for {self._token} by {origin}/robots.txt")
            if ticket.record is None or ticket.details.kind == Kind.REQUEST:
                ticket.refusal, ticket.doom = refusal, IgnoreRequest("Forbidden by robots.txt")
                return ticket
            self.skip(ticket, refusal)
        return None

    def _take(self, site: Site) -> Ticket | None:
        while record := site.take():
            ticket = site.open[record.key] = Ticket.of(site, record)
            refusal = self._control.blocks(ticket.url) or (record.depth and self._control.scope.denies(ticket.url))
            if refusal and ticket.details.kind == Kind.REQUEST:
                # Its errback must hear of it.
                ticket.refusal, ticket.doom = refusal, IgnoreRequest(" ".join(refusal))
                return ticket
            if refusal := refusal or (self.disown and self.disown(ticket)):
                self.skip(ticket, refusal)
            elif ticket.past.first_visit_at or ticket.details.attempts or self._admits(ticket, record.key):
                return ticket
        return None

    def _admits(self, ticket: Ticket, key: int) -> bool:
        """A first visit must fit the domain's budget, and the rules that were learned while it waited."""
        site, details = ticket.site, ticket.details
        if details.redirects:
            return True
        if 0 < site.config.domain_page_budget <= site.domain.pages:
            evidence = f"{site.domain.name} has had its {site.config.domain_page_budget:,} pages (DOMAIN_PAGE_BUDGET)"
            if site.domain.name not in self.full_domains and len(self.full_domains) < 10_000:
                self.full_domains.add(site.domain.name)
                logger.warning("%s", evidence)
            self.skip(ticket, Refusal(Reason.BUDGET, evidence))
            return False
        if details.kind in (Kind.PAGE, Kind.REQUEST):
            if ticket.depth and details.judged and not self._passes_rules(ticket, key):
                return False
            site.domain.pages += 1
            self._outbox.domain_pages[site.domain.name] += 1
        return True

    def _passes_rules(self, ticket: Ticket, key: int) -> bool:
        site, record = ticket.site, ticket.record
        assert record
        verdict = site.judge.judge(ticket.url)
        if verdict.refusal:
            self.skip(ticket, verdict.refusal, verdict.group)
        elif verdict.key != key:
            details = replace(ticket.details, referrer=ticket.referrer or "", reason="", evidence="")
            link = Link(0, b"", record.depth, score=record.score - details.priority * PRIORITY_STEP)
            self._links.judge_and_send(ticket.url, site.host, link, details)
            group = verdict.variant[1] if verdict.variant and verdict.variant[0] == key else 0
            self.skip(ticket, Refusal(Reason.SAME_PAGE, "its key changed when a rule was learned or withdrawn"), group)
        elif verdict.demoted and ticket.details.priority >= 0 and (site.queued or not site.exhausted):
            score = record.score - (ticket.details.priority + 1) * PRIORITY_STEP
            details = replace(ticket.details, priority=-1)
            site.acks.append(Ack(key, Status.QUEUED, score, details=pack(details)))
            site.stale = True
            del site.open[key]
        elif verdict.demoted and record.status == Status.QUEUED and self._expects_better_links(site):
            # On a fast site a trap would outrun them. The hand is filled again once they are stored.
            site.queued.clear()
            site.exhausted = True
            del site.open[key]
        else:
            if verdict.variant:
                # This very URL need not be fetched again if its rule is withdrawn.
                alias = pack(replace(ticket.details, reason=Reason.SAME_PAGE))
                self._outbox.add(site.host, Link(verdict.variant[0], alias, record.depth, status=Status.SKIPPED))
            return True
        return False

    def _expects_better_links(self, site: Site) -> bool:
        being_read = [each for each in site.open.values() if each.status and each.details.priority >= 0]
        self.awaited.update(being_read)
        return bool(being_read) or (site.stale and site.taken > 1)

    def _robots(self, site: Site, origin: str) -> Robots | None:
        if not site.config.robotstxt_obey:
            return _NO_RULES
        stored = site.state.robots.get(origin)
        if stored is None or stored.token != self._token:
            return None
        # A copy is used at least once, or a site whose delay exceeds the maximum age would never be crawled.
        if stored.used and self._clock.now() - stored.fetched_at > self._config.robotstxt_max_age:
            return None
        stored.used = True
        if origin not in site.robots:
            site.robots[origin] = Robots.parse(stored.text.encode(), self._token)
            site.crawl_delay = max(site.crawl_delay, site.robots[origin].crawl_delay or 0.0)
        return site.robots[origin]

    def _give_up(self, ticket: Ticket, error: str) -> bool:
        """True if someone expects to hear of this URL; the others just wait for the next run."""
        site = ticket.site
        if ticket.record and ticket.details.kind != Kind.REQUEST:
            site.given_up += 1
            if site.given_up >= _MAX_GIVEN_UP:
                site.leaving, site.rest = True, self._clock.next_run_in
            if ticket.depth and not ticket.details.attempts and ticket.details.kind != Kind.CHECK:
                self.skip(ticket, Refusal(Reason.UNREACHABLE, error))
                return False
        ticket.doom = SiteDown(error)
        return True

    def _announce(self, ticket: Ticket, key: int) -> bool:
        """After a holder died, the store learns of each fetch first, so that a URL that kills workers is found out."""
        site = ticket.site
        if ticket.announced:
            return True
        strikes = site.state.suspects.get(key, 0)
        if strikes >= _STRIKES_TO_SET_ASIDE:
            logger.warning("Setting %s aside: %d workers in a row died while fetching it", ticket.url, strikes)
            del site.state.suspects[key]
            self.skip(ticket, Refusal(Reason.KILLS_WORKER, f"{strikes} workers in a row died while fetching it"))
            return False
        site.extras.appendleft(ticket)
        other = self._isolated
        busy = other and other.record and other.site.token and other.record.key in other.site.open
        if any(each.announced for each in site.open.values()) or (strikes >= _STRIKES_TO_ISOLATE and busy):
            return False
        if strikes >= _STRIKES_TO_ISOLATE:
            self._isolated = ticket
        site.state.suspects[key] = strikes + 1
        site.announcing, site.announced_in_batch, site.save_now = ticket, False, True
        return False

    def skip(self, ticket: Ticket, refusal: Refusal, group: int = 0) -> None:
        site, record = ticket.site, ticket.record
        assert record
        logger.debug("Skipped %s: %s (%s)", ticket.url, *refusal)
        details = replace(ticket.details, reason=refusal.reason, evidence=refusal.evidence, attempts=0)
        status = Status.PARKED if group else Status.SKIPPED
        due_in = self._second_chance_in(ticket, refusal.reason)
        # Its score as a revisit is the highest, so that pages which failed cannot keep it waiting again.
        site.acks.append(Ack(record.key, status, 1.0, due_in, group, pack(details)))
        site.open.pop(record.key, None)
        if record.status != Status.SKIPPED:
            self._outbox.tallies[f"skipped/{refusal.reason}"] += 1

    def _second_chance_in(self, ticket: Ticket, reason: Reason) -> float | None:
        config = ticket.site.config
        if reason == Reason.PRIVATE_ADDRESS and ticket.details.kind == Kind.REQUEST and ticket.request:
            return None  # its spider has heard of the failure, and has moved on
        if reason in (Reason.BUDGET, Reason.UNREACHABLE, Reason.PRIVATE_ADDRESS):
            return self._clock.next_run_in
        if reason in _MAY_BE_LIFTED and config.recrawl_enabled:
            return max(config.recrawl_initial_interval, self._config.robotstxt_max_age)
        return None


_NO_RULES = Robots.parse(b"", "crawler")
