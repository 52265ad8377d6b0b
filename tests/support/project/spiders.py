import os
import signal
from dataclasses import dataclass

import scrapy
from scrapy.http import JsonRequest
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule, SitemapSpider


@dataclass
class Basket:
    pens: int


class SignedRequest(scrapy.Request):
    def __init__(self, url, *, signer, **arguments):
        super().__init__(url, headers={"X-Signer": signer}, **arguments)
        self.signer = signer


class TokenMiddleware:
    """Downloads something of its own, from the same site, before it lets any request pass."""

    def __init__(self, crawler):
        self.crawler, self.token = crawler, None

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    async def process_request(self, request):
        if request.url.endswith("/token"):
            return
        if self.token is None or request.url.endswith("/renew"):
            fetch = scrapy.Request(self.crawler.spider.home + "token")
            self.token = (await self.crawler.engine.download_async(fetch)).text
        request.headers["X-Token"] = self.token


class Stamping:
    def process_item(self, item):
        return {**item, "stamp": "theirs"}


class Shop(scrapy.Spider):
    """Uses every feature of a Request."""

    name = "shop"
    custom_settings = {
        "DOWNLOADER_MIDDLEWARES": {TokenMiddleware: 500},
        "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1, Stamping: 2},
        "FILES_STORE": "files",
        "RETRY_TIMES": 0,
        "AUTOTHROTTLE_ENABLED": True,
    }

    async def start(self):
        greeting = await self.crawler.engine.download_async(scrapy.Request(self.home + "hello"))
        yield scrapy.Request(self.home, cookies={"greeting": greeting.text})

    async def parse(self, response):
        def at(name, **arguments):
            return response.follow(name, self.report, errback=self.failed, **arguments)

        yield scrapy.FormRequest(self.home + "form", formdata={"q": "pen"}, callback=self.report)
        yield scrapy.FormRequest(self.home + "form", formdata={"q": "ink"}, callback=self.report)
        yield JsonRequest(self.home + "json", data={"n": 1}, callback=self.report)
        yield SignedRequest(self.home + "signed", signer="them", callback=self.report)
        yield at("values", meta={"aisle": (7, {"b"})}, cb_kwargs={"basket": Basket(3)}, headers={"X-Own": "1"})
        for name in "once", "once", "moved", "missing", "broken", "private", "renew":
            yield at(name)
        for _ in range(2):
            yield at("twice", dont_filter=True)
        yield at("last", priority=-5)
        yield at("first", priority=5)
        for name in "closure", "closure", "closure2":
            yield response.follow(name, lambda reply: {"closure": reply.url})
        inline = await self.crawler.engine.download_async(scrapy.Request(self.home + "inline"))
        yield {"inline": inline.text, "file_urls": [self.home + "manual.txt"]}

    def report(self, response, basket=None):
        request = response.request
        yield {
            "name": response.url.rpartition("/")[2],
            "class": type(request).__name__,
            "carried": repr((response.meta.get("aisle"), basket, getattr(request, "signer", None))),
            "redirects": response.meta.get("redirect_urls"),
        }

    def failed(self, failure):
        yield {"failed": failure.request.url.rpartition("/")[2], "error": failure.type.__name__}


class Rules(CrawlSpider):
    name = "rules"
    rules = [Rule(LinkExtractor(), "page", follow=True)]

    def __init__(self, home, **arguments):
        super().__init__(start_urls=home.split(","), **arguments)

    def page(self, response):
        if response.url.endswith("/poison"):
            os.kill(os.getpid(), signal.SIGKILL)
        yield {"url": response.url}


class Articles(SitemapSpider):
    name = "articles"

    def __init__(self, home, **arguments):
        super().__init__(sitemap_urls=[home + "map.xml"], **arguments)

    def parse(self, response):
        yield {"url": response.url, "text": response.css("p::text").get(), "seen": response.meta.get("change")}


class Members(scrapy.Spider):
    """Logs in to each site once, and downloads the files that its pages link to."""

    name = "members"
    custom_settings = {"ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1}, "FILES_STORE": "files"}

    async def start(self):
        for home in self.home.split(","):
            yield scrapy.Request(home, dont_filter=True)

    def parse(self, response):
        yield {"url": response.url, "file_urls": response.css("img::attr(src)").getall()}
        yield from response.follow_all(css="a")


class Closures(scrapy.Spider):
    name = "closures"

    async def start(self):
        yield scrapy.Request(self.home)

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all(css="a", callback=lambda reply: self.parse(reply))


class Endless(scrapy.Spider):
    name = "endless"

    async def start(self):
        number = 0
        while True:
            yield scrapy.Request(f"{self.home}{(number := number + 1)}")

    def parse(self, response):
        yield {"url": response.url}
