"""The settings in which `web` differs from other spiders. Any that the user sets still win."""

from scrapy.settings import BaseSettings

_DEFAULTS = {
    "WARC_ENABLED": True,
    "RECRAWL_ENABLED": True,
    # Redirects, and meta refreshes as links, go through the frontier.
    "REDIRECT_ENABLED": False,
    "METAREFRESH_ENABLED": False,
    # A page gives one item, so Scrapy's hundred tasks a page would only cost time.
    "CONCURRENT_ITEMS": 1,
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 12_000_000,
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
}

# The frontier does the work of those that are turned off: scope, depth and URL length.
_COMPONENTS: dict[str, dict[str, int | None]] = {
    "DOWNLOADER_MIDDLEWARES": {
        "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware": None,
        "scrapy.downloadermiddlewares.httpcompression.HttpCompressionMiddleware": None,
        "crawler.middlewares.compression.CompressionMiddleware": 590,
    },
    "SPIDER_MIDDLEWARES": dict.fromkeys(
        f"scrapy.spidermiddlewares.{name}Middleware"
        for name in (
            *("start.StartSpider", "httperror.HttpError", "referer.Referer"),
            *("urllength.UrlLength", "depth.Depth", "metacopy.MetaCopyDetection"),
        )
    ),
}


def use_web_settings(settings: BaseSettings) -> None:
    # Just above the add-on's own defaults, which are set later.
    settings.setdict(_DEFAULTS, 16)
    for name, components in _COMPONENTS.items():
        for path, order in components.items():
            settings[name].setdefault(path, order)
