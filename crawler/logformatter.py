"""Spares the making of a log record per page that nobody would see."""

import logging
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.logformatter import LogFormatter


class QuietLogFormatter(LogFormatter):
    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        formatter = cls()
        if crawler.settings["LOG_LEVEL"] not in ("DEBUG", logging.DEBUG):
            vars(formatter).update(crawled=_nothing, scraped=_nothing)
        return formatter


def _nothing(*arguments: Any) -> None:
    return None
