"""Fetches robots.txt as RFC 9309 says, and queues the sitemaps that it names."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any

from scrapy import Request
from scrapy.exceptions import DownloadFailedError, IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from crawler.config import Config
from crawler.content.urls import host_of, resolve
from crawler.frontier.queue.links import Links
from crawler.frontier.queue.redirects import location_of
from crawler.frontier.sites.failures import PROXY_REFUSES, PROXY_STATUSES, Interrupted, describe, own_proxy
from crawler.frontier.sites.gate import Gate
from crawler.frontier.sites.health import ServerFault, asked_wait
from crawler.frontier.sites.site import Fetch
from crawler.frontier.state.clock import RunClock
from crawler.frontier.state.control import Control
from crawler.frontier.state.losses import Losses
from crawler.frontier.state.tasks import BackgroundTasks
from crawler.model import Kind
from crawler.net.errors import PrivateAddress, ProxyUnreachable
from crawler.net.handler import START_IS_ENOUGH
from crawler.policy.robots import MAX_ROBOTS_BYTES, MAX_SITEMAPS, Robots

logger = logging.getLogger(__name__)

# The meta key of a request that goes out in another fetch's slot. Its value is that fetch, or None.
WITHIN_SLOT = "crawler_within_slot"
GUESSED_SITEMAP = "/sitemap.xml"

_MAX_HOPS = 5
_MAX_BAD_PROXIES = 20
_ROUTE = ("proxy", "_auth_proxy", "bindaddress")  # in a request's meta
_PROXY_LOGIN = "Proxy-Authorization"
_MAX_DOWNLOAD_BYTES = 32 * 1024 * 1024  # for other download handlers than ours, which cannot stop at its start


class RobotsFetcher:
    """Downloads robots.txt in a slot of its site, and keeps the answer with the site."""

    def __init__(
        self,
        config: Config,
        control: Control,
        gate: Gate,
        links: Links,
        clock: RunClock,
        losses: Losses,
        download: Callable[[Request], Awaitable[Response]],
    ) -> None:
        self._config = config
        self._control = control
        self._gate = gate
        self._links = links
        self._clock = clock
        self._losses = losses
        self._download = download
        self.finds_sitemaps = False
        self.on_parsed: Callable[[bytes, Request], Awaitable[None]] | None = None
        self._running = BackgroundTasks()

    def start(self, fetch: Fetch) -> None:
        self._running.start(self._fetch(fetch, fetch.site.queue.ahead[0]))

    async def _fetch(self, fetch: Fetch, waiting: Fetch) -> None:
        """It goes the way of the request that waits for it, since a site may have no other."""
        pause, request = 0.0, waiting.request
        chosen_proxy = own_proxy(request, fetch.site.config) if request else ""
        try:
            response = await self._follow_past_bad_proxies(fetch, request, chosen_proxy)
            if response is not None and _is_unavailable(response):
                error = f"robots.txt gave HTTP {response.status}"
                pause = self._note_failure(fetch, ServerFault(error, False, asked_wait=asked_wait(response)))
            else:
                fetch.site.health.note_success(fetch.robots_for)
                self._keep(fetch, _rules_in(response))
                if request and self.on_parsed:
                    await self.on_parsed(_rules_in(response), request)
        except Interrupted:
            pass
        except Exception as error:
            if fetch.download.middleware_raised and not isinstance(error, IgnoreRequest):
                self._note_middleware_failure(fetch, error)
            elif chosen_proxy:
                waiting.proxy_error = error  # the next request may have a better one
            else:
                pause = self._note_failure(fetch, ServerFault(describe(error), False))
        finally:
            self._gate.leave(fetch, pause=pause)
            self._gate.need_store()

    async def _follow_past_bad_proxies(self, fetch: Fetch, request: Request | None, chosen: str) -> Response | None:
        """A middleware may choose another proxy each time. `chosen` is the request's own, which gets one try."""
        tried = {"", chosen}
        for _ in range(_MAX_BAD_PROXIES):
            try:
                return await self._follow_like(request, fetch)
            except IgnoreRequest:
                raise
            except Exception as error:
                # Nothing reaches the site through a dead proxy, so a random choice may well repeat one.
                is_dead = isinstance(error, ProxyUnreachable) and fetch.download.own_proxy not in ("", chosen)
                if fetch.download.middleware_raised or (fetch.download.own_proxy in tried and not is_dead):
                    raise
                tried.add(fetch.download.own_proxy)
                if not is_dead:
                    await self._wait_out_delay(fetch)
        return await self._follow_like(request, fetch)

    async def _follow_like(self, request: Request | None, fetch: Fetch) -> Response | None:
        route = {name: request.meta[name] for name in _ROUTE if name in request.meta} if request else {}
        login = request.headers.get(_PROXY_LOGIN) if request and route.get("proxy") else None
        response = await self._follow(fetch.url, fetch, route, {_PROXY_LOGIN: login} if login else {})
        if response is not None and response.status in (
            PROXY_STATUSES if fetch.download.own_proxy else [PROXY_REFUSES]
        ):
            raise DownloadFailedError(f"the proxy answered {response.status} for robots.txt")
        return response

    async def _wait_out_delay(self, fetch: Fetch) -> None:
        until = monotonic() + self._gate.delay_after(fetch)
        while monotonic() < until and self._gate.may_send(fetch.site):
            await asyncio.sleep(min(0.1, until - monotonic()))

    def _note_middleware_failure(self, fetch: Fetch, error: Exception) -> None:
        """The server has done nothing wrong, but without its rules its pages must wait for the next run."""
        logger.error("Error while handling %s", fetch.url, exc_info=error)
        why = f"a downloader middleware raised {describe(error)}"
        fetch.site.health.give_up(fetch.robots_for, f"{why} on robots.txt", self._clock.now())
        self._losses.undelivered(fetch.url, why)

    def _note_failure(self, fetch: Fetch, fault: ServerFault) -> float:
        return fetch.site.health.note_failure(fetch.robots_for, fault, 0, self._clock.now())

    async def fetch_unleased(self, origin: str, meta: dict[str, Any]) -> Robots | None:
        """For a host that a rendered page loads from. None if it cannot be had, which forbids everything."""
        try:
            response = await self._follow(f"{origin}/robots.txt", None, meta, {})
        except Exception:
            return None
        if response is not None and _is_unavailable(response):
            return None
        return Robots.parse(_rules_in(response), self._config.robots_token)

    async def _follow(
        self, url: str, fetch: Fetch | None, meta: dict[str, Any], headers: dict[str, bytes]
    ) -> Response | None:
        """None where there is no robots.txt to be had, which allows everything."""
        meta = {**meta, WITHIN_SLOT: fetch, "download_maxsize": _MAX_DOWNLOAD_BYTES, "verbatim_url": True}
        meta |= {"download_warnsize": 0, START_IS_ENOUGH: MAX_ROBOTS_BYTES + 1}
        meta |= dict.fromkeys(("dont_redirect", "dont_retry", "dont_obey_robotstxt", "dont_cache"), True)
        for _ in range(_MAX_HOPS + 1):
            try:
                response = await self._download(Request(url, NO_CALLBACK, headers=headers, meta=meta, dont_filter=True))
            except PrivateAddress:
                # Nothing was sent. If it is the site's own address, each of its URLs is refused in turn.
                return None
            location = location_of(response)
            if location is None or (target := resolve(url, location)) is None:
                return response
            url = target
            if fetch and host_of(url) == fetch.site.host:
                await self._wait_out_delay(fetch)
        return None

    def _keep(self, fetch: Fetch, body: bytes) -> None:
        site, origin, token = fetch.site, fetch.robots_for, self._config.robots_token
        robots = Robots.parse(body, token)
        site.robots.keep(origin, robots, token, self._clock.now())
        if len(body) > MAX_ROBOTS_BYTES:
            self._losses.truncated(site.host, fetch.url, f"it is larger than {MAX_ROBOTS_BYTES:,} bytes")
        elif len(robots.sitemaps) >= MAX_SITEMAPS and self.finds_sitemaps:
            self._losses.truncated(site.host, fetch.url, f"only its first {MAX_SITEMAPS:,} sitemaps are read")
        scope = self._control.scope
        if self.finds_sitemaps and scope.options.mode != "seeds" and scope.covers_host(site.host):
            sitemaps = [url for listed in robots.sitemaps if (url := resolve(fetch.url, listed))]
            if scope.is_root(site.host) and robots.allows(origin + GUESSED_SITEMAP):
                sitemaps.append(origin + GUESSED_SITEMAP)
            self._links.add_beside(fetch, sitemaps, Kind.SITEMAP, 0)


def _is_unavailable(response: Response) -> bool:
    return response.status >= 500 or response.status in (PROXY_REFUSES, 429)


def _rules_in(response: Response | None) -> bytes:
    return response.body if response is not None and 200 <= response.status < 300 else b""
