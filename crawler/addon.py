"""All the wiring, for this project and for anyone else's."""

import sys
from typing import Self

from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, Settings

from crawler.config import Config
from crawler.config.defaults import OUR_SETTINGS, SCRAPY_SETTINGS, VERSION
from crawler.errors import InputError

_ASYNCIO_REACTOR = "twisted.internet.asyncioreactor.AsyncioSelectorReactor"
_HANDLER = "crawler.net.handler.HttpHandler"

# The crawl's guarantees rest on these, so they replace a project's own.
_REPLACED = {"SCHEDULER": "crawler.scheduler.Scheduler", "DOWNLOADER": "crawler.downloader.Downloader"}

_COMPONENTS: dict[str, dict[str, int | str | None]] = {
    "DOWNLOADER_MIDDLEWARES": {
        "crawler.middlewares.revisits.RevisitMiddleware": 110,
        "crawler.middlewares.traps.SessionIdMiddleware": 120,
        "crawler.middlewares.retry.RetryMiddleware": 550,
        "crawler.middlewares.domains.DomainSettingsMiddleware": 720,
    },
    "ITEM_PIPELINES": {"crawler.pipelines.duplicates.NearDuplicatePipeline": 50},
    "EXTENSIONS": {
        "crawler.extensions.progress.Progress": 0,
        "crawler.extensions.shards.Shards": 0,
        "crawler.extensions.start_urls.RedisStartUrls": 0,
        "crawler.extensions.summary.Summary": 0,
    },
    "DOWNLOAD_HANDLERS": {"http": _HANDLER, "https": _HANDLER, **dict.fromkeys(("file", "ftp", "data", "s3"))},
    "FEED_STORAGES": dict.fromkeys(("", "file"), "crawler.feeds.storage.LocalFeedStorage"),
    "FEED_EXPORTERS": {
        **dict.fromkeys(("jsonlines", "jsonl", "jl"), "crawler.feeds.exporters.JsonLinesExporter"),
        "csv": "crawler.feeds.exporters.CsvExporter",
        "xml": "crawler.feeds.exporters.XmlExporter",
    },
}

_SCRAPY = "scrapy.downloadermiddlewares."
_COOKIES = _SCRAPY + "cookies.CookiesMiddleware"


class Addon:
    """`ADDONS = {"crawler.Addon": 0}` gives any spider the scheduler, politeness, robots.txt and the store."""

    def __init__(self, crawler: Crawler) -> None:
        self._spider_name = (crawler.spider or crawler.spidercls).name

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        if "twisted.internet.reactor" not in sys.modules:
            settings.set("ASYNCIO_EVENT_LOOP", "uvloop.Loop", "addon")

    def update_settings(self, settings: Settings) -> None:
        if settings["TWISTED_REACTOR"] != _ASYNCIO_REACTOR:
            raise InputError(f"crawler.Addon needs Scrapy's default TWISTED_REACTOR, {_ASYNCIO_REACTOR}")
        apply_defaults(settings, self._spider_name)
        for name, path in _REPLACED.items():
            _force(settings, name, path)
        for name, components in _COMPONENTS.items():
            for key, value in components.items():
                settings[name].setdefault(key, value, "addon")
        middlewares = settings["DOWNLOADER_MIDDLEWARES"]
        for replaced in ("robotstxt.RobotsTxtMiddleware", "retry.RetryMiddleware"):
            _force(middlewares, _SCRAPY + replaced, None)
        if not any("cookie" in str(key).lower() for key in middlewares):
            middlewares.update({_COOKIES: None, "crawler.middlewares.cookies.CookiesMiddleware": 700})
        Config.from_settings(settings)


def apply_defaults(settings: BaseSettings, spider_name: str) -> None:
    """Also for commands, which read a crawl without running a spider."""
    settings.setdict(OUR_SETTINGS | SCRAPY_SETTINGS, "addon")
    if not settings["CRAWL_NAME"]:
        _force(settings, "CRAWL_NAME", spider_name)
    contact = f" (+{settings['CRAWL_CONTACT']})" if settings["CRAWL_CONTACT"] else ""
    settings.set("USER_AGENT", f"ScrapyCrawler/{VERSION}{contact}", "addon")
    settings.set("LOG_FORMATTER", "crawler.logformatter.QuietLogFormatter", "addon")


def _force(settings: BaseSettings, name: str, value: object) -> None:
    settings.set(name, value, max(settings.getpriority(name) or 0, SETTINGS_PRIORITIES["addon"]))
