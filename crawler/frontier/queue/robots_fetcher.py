"""Fetches robots.txt as RFC 9309 says, and queues the sitemaps that it names."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any

from scrapy import Request
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from crawler.config import Config
from crawler.content.urls import host_of, resolve
from crawler.frontier.queue.links import Links
from crawler.frontier.queue.redirects import location_of
from crawler.frontier.sites.failures import Interrupted, describe, is_connection_failure
from crawler.frontier.sites.gate import Gate
from crawler.frontier.sites.health import forget_oldest, note_failure, note_success
from crawler.frontier.sites.ticket import Ticket
from crawler.frontier.state.clock import RunClock
from crawler.frontier.state.control import Control
from crawler.frontier.state.stored import StoredRobots
from crawler.model import Kind
from crawler.net.errors import PrivateAddress
from crawler.net.handler import START_IS_ENOUGH
from crawler.policy.robots import Robots

# The meta key of a request that belongs to another's turn at the gate. Its value is that ticket, or None.
WITHIN_TURN = "crawler_within_turn"
GUESSED_SITEMAP = "/sitemap.xml"

_MAX_HOPS = 5
_MAX_DOWNLOAD_BYTES = 32 * 1024 * 1024  # only the start is obeyed, but a compressed file must be unpacked whole
_MAX_SITEMAPS = 1_000


class RobotsFetcher:
    def __init__(
        self,
        config: Config,
        control: Control,
        gate: Gate,
        links: Links,
        clock: RunClock,
        download: Callable[[Request], Awaitable[Response]],
    ) -> None:
        self._config, self._control, self._gate, self._links, self._clock = config, control, gate, links, clock
        self._download = download
        self.finds_sitemaps = False
        self._running: set[asyncio.Task[None]] = set()

    def start(self, ticket: Ticket) -> None:
        task = asyncio.create_task(self._fetch(ticket))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def _fetch(self, ticket: Ticket) -> None:
        pause = 0.0
        try:
            response = await self._follow(ticket.url, ticket, {})
            if response is not None and _is_unavailable(response):
                error = f"robots.txt gave HTTP {response.status}"
                pause = note_failure(ticket, self._clock, error, response, connected=True)
            else:
                note_success(ticket)
                self._keep(ticket, _rules_in(response))
        except Interrupted:
            pass
        except Exception as error:
            ticket.seconds = ticket.seconds or 0.0
            connected = not is_connection_failure(error)
            pause = note_failure(ticket, self._clock, describe(error), None, connected=connected)
        finally:
            self._gate.leave(ticket, pause=pause)
            self._gate.need_store()

    async def fetch_unleased(self, origin: str, meta: dict[str, Any]) -> Robots | None:
        """For a host that a rendered page loads from. None if it cannot be had, which forbids everything."""
        try:
            response = await self._follow(f"{origin}/robots.txt", None, meta)
        except Exception:
            return None
        if response is not None and _is_unavailable(response):
            return None
        return Robots.parse(_rules_in(response), self._config.robots_token)

    async def _follow(self, url: str, ticket: Ticket | None, meta: dict[str, Any]) -> Response | None:
        """None where there is no robots.txt to be had, which allows everything."""
        meta = {**meta, WITHIN_TURN: ticket, "download_maxsize": _MAX_DOWNLOAD_BYTES, "verbatim_url": True}
        meta["download_warnsize"] = 0
        meta |= dict.fromkeys(
            ("dont_redirect", "dont_retry", "dont_obey_robotstxt", "dont_cache", START_IS_ENOUGH), True
        )
        for _ in range(_MAX_HOPS + 1):
            try:
                response = await self._download(Request(url, NO_CALLBACK, meta=meta, dont_filter=True))
            except PrivateAddress:
                # Nothing was sent. If it is the site's own address, each of its URLs is refused in turn.
                return None
            location = location_of(response)
            if location is None or (target := resolve(url, location)) is None:
                return response
            url = target
            if ticket and host_of(url) == (site := ticket.site).host:
                until = monotonic() + self._gate.delay_after(site, ticket.seconds or 0.0)
                while monotonic() < until and self._gate.may_send(site):
                    await asyncio.sleep(min(0.1, until - monotonic()))
        return None

    def _keep(self, ticket: Ticket, body: bytes) -> None:
        site, origin, token = ticket.site, ticket.robots_for, self._config.robots_token
        robots = site.robots[origin] = Robots.parse(body, token)
        site.state.robots[origin] = StoredRobots(robots.text, token, self._clock.now())
        forget_oldest(site.state.robots)
        forget_oldest(site.robots)
        site.crawl_delay = max(each.crawl_delay or 0.0 for each in site.robots.values())
        site.save_now = True
        scope = self._control.scope
        if self.finds_sitemaps and scope.options.mode != "seeds" and scope.covers_host(site.host):
            sitemaps = [url for listed in robots.sitemaps[:_MAX_SITEMAPS] if (url := resolve(ticket.url, listed))]
            if scope.is_root(site.host) and robots.allows(origin + GUESSED_SITEMAP):
                sitemaps.append(origin + GUESSED_SITEMAP)
            self._links.add_beside(ticket, sitemaps, Kind.SITEMAP)


def _is_unavailable(response: Response) -> bool:
    return response.status >= 500 or response.status == 429


def _rules_in(response: Response | None) -> bytes:
    return response.body if response is not None and 200 <= response.status < 300 else b""
