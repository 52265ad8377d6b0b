"""`-a shard=3/8`: a fixed part of the web, for workers that share no store."""

import asyncio
import logging
from typing import TYPE_CHECKING, Self

import msgspec
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawler.console import say
from crawler.errors import CrawlError
from crawler.frontier.frontier import Frontier
from crawler.policy.shards import ARGUMENTS, Shard

if TYPE_CHECKING:
    from crawler.frontier.sharding.firewall import Firewall

logger = logging.getLogger(__name__)

_SHARD = "shard"  # in the store's meta: the arguments so far


class Shards:
    """Starts the shard's mode when the spider opens."""

    def __init__(self, crawler: Crawler, given: dict[str, str]) -> None:
        self._crawler, self._given = crawler, given
        self._mode: Firewall | None = None
        self._running: asyncio.Task[None] | None = None
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._closed, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        spider = crawler.spider
        if not hasattr(spider, "prepare_frontier"):
            raise NotConfigured
        given = {name: str(getattr(spider, name)) for name in ARGUMENTS if getattr(spider, name, None) is not None}
        if given:
            Shard.read(given)
        return cls(crawler, given)

    async def _opened(self) -> None:
        frontier = Frontier.of(self._crawler)
        stored = msgspec.json.decode(frontier.control.meta.get(_SHARD, "{}"), type=dict[str, str])
        if not (arguments := _merged(stored, self._given)):
            return
        try:
            shard = Shard.read(arguments)
            self._mode = _mode_of(shard)(frontier, shard)
            if arguments != stored:
                await frontier.call_store(lambda s: s.set_meta({_SHARD: msgspec.json.encode(arguments).decode()}))
        except CrawlError as error:
            frontier.gate.shut = True
            frontier.fail(error)
            return
        self._running = asyncio.create_task(self._run(self._mode))
        if frontier.greets:
            say(self._crawler.settings, _greeting(shard, Shard.read(stored) if stored else shard, frontier))

    async def _run(self, mode: "Firewall") -> None:
        try:
            await mode.run()
        except CrawlError as error:
            Frontier.of(self._crawler).fail(error)
        except Exception as error:  # the crawl would otherwise wait for it for ever
            logger.exception("Sharding failed")
            Frontier.of(self._crawler).fail(CrawlError(f"Sharding failed: {error!r}"))

    async def _closed(self) -> None:
        if self._mode and self._running:
            self._running.cancel()
            try:
                for line in await self._mode.close():
                    say(self._crawler.settings, line)
            except CrawlError as error:
                Frontier.of(self._crawler).fail(error)


def _merged(stored: dict[str, str], given: dict[str, str]) -> dict[str, str]:
    """Arguments that are given replace the stored ones, and with them those that only refine them."""
    arguments = dict(stored)
    for name, refinement, value in ("shard_by", "shard_tlds", "tld"), ("shard_mode", "shard_dir", "exchange"):
        if given.get(name, value).strip().lower() != value:
            arguments.pop(refinement, None)
        if given.get(refinement):
            arguments.pop(name, None)
    return arguments | given


def _mode_of(shard: Shard) -> "type[Firewall]":
    from crawler.frontier.sharding.crossover import Crossover
    from crawler.frontier.sharding.exchange import Exchange
    from crawler.frontier.sharding.firewall import Firewall

    return {"firewall": Firewall, "crossover": Crossover, "exchange": Exchange}[shard.mode]


def _greeting(shard: Shard, before: Shard, frontier: Frontier) -> str:
    lines = [f"Shard {shard} by {shard.by}, in {shard.mode} mode. Its crawl is named {frontier.config.crawl_name!r}."]
    if (before.count, before.by, before.tlds) != (shard.count, shard.by, shard.tlds):
        lines.append(f"It was shard {before} by {before.by}. Stop every shard that still runs with the old division.")
    if shard.by == "url" and shard.mode == "firewall" and shard.count > 1:
        lines.append("Most links lead to another shard and are dropped; -a shard_mode=exchange passes them on.")
    return "\n".join(lines)
