"""The settings and the spider of a scrapy-redis project that does not have the add-on yet."""

from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

SPIDER_MODULES = [__name__]
COMMANDS_MODULE = "crawler.commands"
SCHEDULER = "scrapy_redis.scheduler.Scheduler"
DUPEFILTER_CLASS = "scrapy_redis.dupefilter.RFPDupeFilter"
SCHEDULER_PERSIST = True
CONCURRENT_REQUESTS = 1
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False
LOG_LEVEL = "WARNING"


class Shop(CrawlSpider):
    name = "shop"
    rules = [Rule(LinkExtractor(), "item", follow=True)]

    def __init__(self, home, host, **arguments):
        super().__init__(start_urls=[home], allowed_domains=[host], **arguments)

    def item(self, response):
        yield {"url": response.url, "text": response.meta["link_text"]}
