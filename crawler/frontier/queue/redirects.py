"""A redirect goes through the frontier, so that each hop meets the scope, robots.txt and its own site's delay."""

from msgspec.structs import replace
from scrapy.http import Response

from crawler.config import Config
from crawler.content.urls import decode_url, host_of, resolve, split_credentials
from crawler.frontier.queue.links import Links, check_key
from crawler.frontier.sites.ticket import Ticket
from crawler.frontier.state.control import Control
from crawler.frontier.state.outbox import Outbox
from crawler.model import PRIORITY_STEP, Details, Kind, Link, Status, shorten
from crawler.store.base import SCOPE_LOG

_STATUSES = frozenset({301, 302, 303, 307, 308})


def location_of(response: Response) -> str | None:
    if response.status not in _STATUSES or not (location := response.headers.get(b"Location")):
        return None
    return decode_url(location)


class Redirects:
    def __init__(self, config: Config, control: Control, links: Links, outbox: Outbox) -> None:
        self._config, self._control, self._links, self._outbox = config, control, links, outbox

    def follow(self, ticket: Ticket, location: str) -> str | None:
        """Returns why the redirect is not followed, if it is not."""
        chain, record = (*ticket.details.redirects, ticket.url), ticket.record
        url = self._target(ticket.url, location)
        if url is None or record is None:
            return "redirect to something that is not an http or https URL"
        url = ticket.past.redirect = split_credentials(url)[0]
        # A URL may come up twice, as when a site sets a cookie and sends its visitor back.
        if chain.count(url) > 2:
            return "redirect loop"
        if len(chain) > self._config.redirect_max_times:
            return f"more than {self._config.redirect_max_times} redirects"
        host, kind = host_of(url), Kind.PAGE if ticket.details.kind == Kind.REQUEST else ticket.details.kind
        ticket.site.judge.observe_redirect(ticket.url, url)
        key_of = check_key if kind == Kind.CHECK else lambda each: self._links.verdict(each, host_of(each)).key
        key = key_of(url)
        if key == record.key and ticket.details.kind == kind:
            ticket.again = replace(ticket.details, location=shorten(url, host), redirects=chain)
            return None
        is_seed = record.depth == 0 and kind == Kind.PAGE
        if is_seed:
            self.widen_scope(url)
        # Just ahead of the queue, once: a session in the new URL may not last.
        priority = ticket.details.priority + (len(chain) == 1)
        details = Details(shorten(url, host), kind, ticket.referrer or "", priority, chain)
        score = record.score - ticket.details.priority * PRIORITY_STEP if record.status == Status.QUEUED else 0.0
        link = Link(key, b"", record.depth, score=score, force=key in map(key_of, chain))
        refusal = self._links.refuse(url, host, record.depth, Kind.SITEMAP if is_seed else kind)
        if kind == Kind.CHECK and refusal is None:
            self._links.send(url, host, link, details)
        elif refusal := self._links.judge_and_send(url, host, link, details, refusal):
            self._outbox.tallies[f"skipped/{refusal.reason}"] += 1
            return f"redirect to {url[:500]} not followed: {refusal.reason}"
        return None

    def _target(self, source: str, location: str) -> str | None:
        """A route counts where there may be a browser, which also carries its own across a redirect."""
        if "#" in source and "#" not in location:
            location += source[source.index("#") :]
        url = resolve(source, location, keep_routes=True)
        if url and "#" in url and self._config.sites.of(host_of(url)).render == "never":
            return url.partition("#")[0]
        return url

    def widen_scope(self, url: str) -> None:
        scope = self._control.scope
        if roots := scope.add_roots(scope.roots_of(url, redirected=True)):
            self._outbox.appends[SCOPE_LOG] += [root.encode() for root in roots]
            self._control.version += 1
