"""Decides which replies go to the browser, and what their pages become. Nothing here imports Playwright."""

import asyncio
import contextlib
import logging
import re
from collections.abc import Iterator
from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response

from crawler.content.changes.snapshot import check_selector
from crawler.content.html.document import parse_html
from crawler.content.sniff import kind_of
from crawler.content.urls import target_of
from crawler.engine import hooks
from crawler.errors import CrawlError, InputError
from crawler.frontier.frontier import Frontier
from crawler.frontier.queue.intake import WAS_QUEUED
from crawler.frontier.queue.redirects import location_of
from crawler.frontier.sites.failures import Interrupted, describe
from crawler.frontier.sites.ticket import Ticket
from crawler.model import Kind
from crawler.net.compression import decompress
from crawler.net.errors import BadEncoding, TooLarge
from crawler.render.auto import Samples, brings_more, looks_like_shell
from crawler.render.errors import AskedToWait, RenderError
from crawler.render.executable import find_browser
from crawler.render.job import Fetch, Job, content_type_of

if TYPE_CHECKING:
    from crawler.render.pages import Pages

logger = logging.getLogger(__name__)

_UTF8_HTML = "text/html; charset=utf-8"
# An app's server often answers every path with its shell.
_NEVER_A_PAGE = re.compile(r"/robots\.txt$|sitemap[^/]*\.(?:xml|txt)(?:\.gz)?$", re.IGNORECASE)
_HAS_SCRIPT = re.compile(rb"<script|\sonload\s*=", re.IGNORECASE)


class Renderer:
    def __init__(self, crawler: Crawler, frontier: Frontier, fetch: Fetch, rendering: set[Ticket]) -> None:
        self._crawler, self._frontier, self._fetch = crawler, frontier, fetch
        self._rendering = rendering  # the downloader does not count these against CONCURRENT_REQUESTS

    def check(self) -> None:
        """Raises InputError at the start for what would otherwise fail at the first page."""
        find_browser(self._frontier.config.render_browser, self._crawler.settings)
        for selector in filter(None, {site.render_wait_for for site in self._frontier.config.sites.all()}):
            try:
                check_selector(selector)
            except InputError as error:
                raise InputError(f"RENDER_WAIT_FOR: {error}") from None

    @cached_property
    def _pages(self) -> "Pages":
        executable = find_browser(self._frontier.config.render_browser, self._crawler.settings)

        from crawler.render.pages import Pages

        pages = Pages(self._crawler, self._frontier, self._fetch, executable)
        self._crawler.signals.connect(pages.close, signals.engine_stopped)
        return pages

    @cached_property
    def _has_own_handler(self) -> bool:
        """A project's subclass of scrapy-playwright's handler renders its requests itself."""
        handlers = self._crawler.engine.downloader.handlers
        return any(hasattr(hooks.handler_for(handlers, scheme), "browser_provider_cls") for scheme in ("http", "https"))

    async def prepare(self, request: Request, ticket: Ticket | None) -> None:
        """Before the middlewares see the request."""
        if ticket and self.wants(request, ticket) and self._is_certain(request, ticket):
            # A shell's validators, kept from a visit without a browser, say nothing of what it shows in one.
            ticket.past.etag = ticket.past.last_modified = b""
        if request.meta.get("playwright") and not self._has_own_handler:
            try:
                await self._pages.prepare(request)
            except CrawlError as error:
                raise self._stop_crawl(error) from None

    async def include_page(self, request: Request) -> None:
        """A callback or errback that asked for the page will close it, even if there was nothing to render."""
        if request.meta.get("playwright") and not self._has_own_handler and "playwright_page" not in request.meta:
            with contextlib.suppress(CrawlError, Interrupted):
                request.meta["playwright_page"] = await self._pages.blank_page(request)

    def wants(self, request: Request, ticket: Ticket) -> bool:
        if "playwright" in request.meta:
            return bool(request.meta["playwright"]) and not self._has_own_handler
        mode = ticket.site.config.render
        if mode == "never" or ticket.details.kind not in (Kind.PAGE, Kind.REQUEST):
            return False
        # What a pipeline downloads is a file, and was never queued.
        return WAS_QUEUED in request.meta and (mode == "always" or self._verdict(ticket) != "plain")

    def _is_certain(self, request: Request, ticket: Ticket) -> bool:
        is_ordered = request.meta.get("playwright") or ticket.site.config.render == "always"
        return bool(is_ordered) or self._verdict(ticket) == "render"

    def _verdict(self, ticket: Ticket) -> str | None:
        return Samples(ticket.site.state.render, self._frontier.clock.now()).verdict

    async def render(self, request: Request, ticket: Ticket, reply: Response) -> Response:
        """The page after JavaScript, or the reply itself if that is no page or needs none."""
        # The one is followed and the other tried again.
        if location_of(reply) is not None or reply.status in self._frontier.config.retry_http_codes:
            return reply
        job = Job(request, ticket, reply)
        if not self._read_html(job):
            return reply
        try:
            with self._within_turn(ticket):
                if self._is_certain(request, ticket):
                    return self._adopt(job, await self._run(job))
                return await self._sample(job)
        except CrawlError as error:
            raise self._stop_crawl(error) from None
        except RenderError as error:
            self._crawler.stats.inc_value("render/failed")
            if not ticket.follows_links or ticket.past.content:
                ticket.capture = None
                raise
            # With no earlier version to be mistaken for a change of, the page as it was sent is better than none.
            ticket.error = describe(error)
            return reply
        finally:
            ticket.site.next_at = max(ticket.site.next_at, monotonic() + job.pause)

    @contextlib.contextmanager
    def _within_turn(self, ticket: Ticket) -> Iterator[None]:
        """The page keeps its site's turn, but nothing that a plain fetch from another site could need."""
        self._rendering.add(ticket)
        self._frontier.gate.free_address(ticket)
        self._frontier.gate.wake_engine()
        task = ticket.download = asyncio.current_task()
        try:
            yield
        except asyncio.CancelledError:
            if not (ticket.interrupted and task):
                raise
            task.uncancel()
            raise Interrupted("the page was called off") from None
        finally:
            ticket.download = None
            self._rendering.remove(ticket)

    def _read_html(self, job: Job) -> bool:
        reply = job.reply
        if not job.is_requested and (not 200 <= reply.status < 300 or _NEVER_A_PAGE.search(target_of(job.url))):
            return False
        try:
            job.body = decompress(reply.body, b",".join(reply.headers.getlist(b"Content-Encoding")), job.max_bytes)
        except (BadEncoding, TooLarge):
            return False  # the compression middleware reports it
        return bool(job.body) and kind_of(content_type_of(reply), job.body) == "html"

    async def _run(self, job: Job) -> str:
        html, ticket = await self._pages.render(job), job.ticket
        may_retry = self._frontier.config.retry_enabled and ticket.site.config.retry_times and ticket.record
        if job.pause and may_retry and not (ticket.details.attempts or job.is_requested):
            raise AskedToWait("the site asked the page's requests to slow down")
        self._crawler.stats.inc_value("render/pages")
        return html

    async def _sample(self, job: Job) -> Response:
        if not _HAS_SCRIPT.search(job.body):
            return job.reply
        plain = parse_html(job.body, job.url, content_type_of(job.reply))
        if not (looks_like_shell(plain) or "#" in job.url):
            return job.reply
        html, site = await self._run(job), job.ticket.site
        gained = brings_more(plain, parse_html(html.encode(errors="replace"), job.url, _UTF8_HTML))
        samples = Samples(site.state.render, self._frontier.clock.now())
        if job.ticket.record and not samples.verdict:
            samples.add(gained=gained)
            site.unsaved = True
            if verdict := samples.verdict:
                logger.info("%s %s a browser", site.host, "needs" if verdict == "render" else "does not need")
        return self._adopt(job, html) if gained else job.reply

    def _adopt(self, job: Job, html: str) -> Response:
        reply, ticket, body = job.reply, job.ticket, html.encode(errors="replace")
        ticket.facts["rendered"] = True
        if ticket.capture:
            ticket.capture.rendered = body
        headers = reply.headers.copy()
        headers[b"Content-Type"] = _UTF8_HTML
        for name in (b"Content-Encoding", b"Content-Length"):
            headers.pop(name, None)
        # A reply's own URL has lost its route.
        flags, url = [*reply.flags, "playwright"], job.final_url or (job.url if "#" in job.url else reply.url)
        return reply.replace(cls=HtmlResponse, url=url, headers=headers, body=body, encoding="utf-8", flags=flags)

    def _stop_crawl(self, error: CrawlError) -> Interrupted:
        """With no browser every page would fail. They stay queued instead."""
        self._frontier.fail(error)
        return Interrupted("there is no browser")
