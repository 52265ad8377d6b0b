"""Spiders that each lean on something that Scrapy promises."""

import json

import scrapy
from scrapy.dupefilters import RFPDupeFilter


class Listed(scrapy.Spider):
    """Asks for each of `urls` with `meta`, and for every link of what it gets."""

    name = "listed"
    meta = "{}"

    async def start(self):
        for url in self.urls.split():
            yield scrapy.Request(url, errback=self.failed, meta=json.loads(self.meta))

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all(css="a", errback=self.failed)

    def failed(self, failure):
        yield {"url": failure.request.url, "error": failure.type.__name__}


class Renew:
    def process_response(self, request, response):
        if response.status == 503:
            request.headers["X-Token"] = "renewed"
        return response


class LetsPollsRepeat(RFPDupeFilter):
    def request_seen(self, request):
        return "poll" not in request.url and super().request_seen(request)


class Contracts(scrapy.Spider):
    name = "contracts"
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {Renew: 600}, "DUPEFILTER_CLASS": LetsPollsRepeat, "RETRY_TIMES": 1}

    async def start(self):
        self.crawler.signals.connect(self.robots_parsed, scrapy.signals.robots_parsed)
        yield scrapy.Request(self.home)

    def robots_parsed(self, robotparser, request):
        self.robots = [robotparser.allowed(self.home + path, "any") for path in ("a", "private")], request.url

    def parse(self, response):
        yield {"robots": self.robots}
        yield from response.follow_all(["a", "b", "token"], self.part, meta={"item": []})
        yield from response.follow_all(["poll", "once", "broken"] * 2, self.ignore)

    def part(self, response):
        response.meta["item"].append(response.url.removeprefix(self.home))
        if len(response.meta["item"]) == 3:
            yield {"parts": sorted(response.meta["item"])}

    def ignore(self, response):
        pass


class Rotate:
    """Drops each proxy that fails."""

    @classmethod
    def from_crawler(cls, crawler):
        self = cls()
        self.proxies = crawler.settings.getlist("PROXIES")
        return self

    def process_request(self, request):
        request.meta["proxy"] = self.proxies[0]

    def process_exception(self, request, exception):
        if request.meta["proxy"] in self.proxies[:-1]:
            self.proxies.remove(request.meta["proxy"])

    def process_response(self, request, response):
        if response.status == 502:
            self.process_exception(request, None)
        return response


class DownloadsItself:
    def process_request(self, request):
        return scrapy.http.HtmlResponse(request.url, body=b"<p>private") if "private" in request.url else None


class Varied(Listed):
    name = "varied"
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {DownloadsItself: 600}, "RETRY_TIMES": 0}

    def parse(self, response):
        yield response.follow("/private", self.got, errback=self.failed)
        yield response.follow("/secret", self.got, meta={"dont_obey_robotstxt": True})
        for n in range(4):
            yield response.follow(f"/{n}", self.got, priority=10 * (n == 1), meta={"unstorable": object()})
        yield scrapy.Request(self.closed, errback=self.fall_back)

    def got(self, response):
        yield {"url": response.url}

    def fall_back(self, failure):
        yield failure.request.replace(callback=self.got, errback=None, meta={"proxy": self.proxy}, dont_filter=True)
