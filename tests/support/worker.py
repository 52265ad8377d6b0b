"""A worker's gate, picker and leases on a real store, with no Scrapy, no network and no loop of its own."""

import asyncio
import functools
from time import monotonic

from scrapy.settings import Settings

from crawler.config import Config
from crawler.config.defaults import apply_defaults
from crawler.content.urls import host_of, origin_of
from crawler.frontier.queue.links import Links
from crawler.frontier.queue.picker import Picker
from crawler.frontier.sites.gate import Gate
from crawler.frontier.sites.handover import Handover
from crawler.frontier.sites.leases import Leases
from crawler.frontier.state.clock import RunClock
from crawler.frontier.state.control import Control
from crawler.frontier.state.losses import Losses
from crawler.frontier.state.outbox import Outbox
from crawler.model import Ack, Details, Kind, Link, Status, shorten
from crawler.policy.robots import Robots
from crawler.store.batch import Batch, Heartbeat
from crawler.store.opening import open_store


def in_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


class Worker:
    def __init__(self, folder, name, values):
        settings = Settings({"CRAWL_DIR": str(folder), "DOWNLOAD_DELAY": 0, "ROBOTSTXT_OBEY": False} | values)
        apply_defaults(settings, "web")
        self.name, self.config = name, Config.from_settings(settings)
        self.store = open_store(self.config, settings)
        self.sites, self.control, self.outbox, self.clock = {}, Control(), Outbox(), RunClock()
        self.clock.start(self.store.now())
        self.addresses = {}  # by host; the others each have their own
        self.losses = Losses(self.outbox)
        self.links = Links(self.config, self.control, self.outbox, self.sites)
        self.picker = Picker(self.config, self.control, self.links, self.outbox, self.clock, self.losses)
        self.gate = Gate(self.picker.pick, self.control)
        handover = Handover(self.control, name)
        self.leases = Leases(self.config, self.control, self.sites, self.gate, self.outbox, self._resolve, handover)

    async def _resolve(self, host):
        return [self.addresses.get(host, host)]

    def queue(self, *urls, kind=Kind.PAGE, score=0.0):
        """Each with a lower score than the one before it."""
        for number, url in enumerate(urls):
            link, host = Link(0, b"", 1, score=score - number / 1000), host_of(url)
            self.links.judge_and_send(url, host, link, Details(shorten(url, host), kind))

    async def sync(self, times=1, stopping=False):
        for _ in range(times):
            batch = Batch(Heartbeat(self.name, leaving=stopping), self.config.frontier_lease_seconds)
            self.outbox.drain(batch)
            self.leases.write(batch, stopping=stopping)
            self.leases.apply(batch, self.store.sync(batch), monotonic())
            await asyncio.sleep(0)

    async def hold(self, *urls, **options):
        """Queue the URLs, claim their sites and fill the sites' queues. Returns the first URL's site."""
        self.queue(*urls, **options)
        await self.sync(3)
        return self.sites[host_of(urls[0])]

    def know_robots(self, url, text):
        token = self.config.robots_token
        self.sites[host_of(url)].robots.keep(
            origin_of(url), Robots.parse(text.encode(), token), token, self.clock.now()
        )

    def finish(self, fetch, seconds=0.0, pause=0.0):
        fetch.download.seconds = seconds
        self.gate.leave(fetch, pause=pause)
        self.picker.close(fetch, fetch.record.key)
        fetch.site.pending.acks.append(Ack(fetch.record.key, Status.FETCHED))
