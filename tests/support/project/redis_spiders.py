import asyncio
from pathlib import Path

import scrapy
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import Rule
from scrapy_redis.spiders import RedisCrawlSpider, RedisSpider

SCRAPY_REDIS = {
    "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
    "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
    "SCHEDULER_QUEUE_CLASS": "scrapy_redis.queue.PriorityQueue",
    "STATS_CLASS": "scrapy_redis.stats.RedisStatsCollector",
    "ITEM_PIPELINES": {"scrapy_redis.pipelines.RedisPipeline": 300},
}


class Orders(RedisSpider):
    """Its entries are numbers. While its event loop turns, the file `ticks` grows."""

    name = "orders"
    redis_key = "their:orders"
    custom_settings = SCRAPY_REDIS

    def make_request_from_data(self, data):
        return scrapy.Request(f"{self.home}{int(data)}", dont_filter=True)

    async def start(self):
        self.ticker = asyncio.create_task(self.tick())
        return
        yield

    async def tick(self):
        with Path("ticks").open("ab", buffering=0) as ticks:
            while ticks.write(b"."):
                await asyncio.sleep(0.02)

    def parse(self, response):
        yield {"url": response.url}


class Followers(RedisCrawlSpider):
    name = "followers"
    rules = [Rule(LinkExtractor(), "page", follow=True)]
    custom_settings = SCRAPY_REDIS

    def page(self, response):
        yield {"url": response.url}


class Own(RedisSpider):
    """Reads its key itself, with the client that scrapy-redis made."""

    name = "own"
    custom_settings = SCRAPY_REDIS

    def next_requests(self):
        yield from super().next_requests()

    def parse(self, response):
        yield {"url": response.url}
