"""Keeps out of Scrapy's log a record per page that nobody would see, and the secrets among the settings."""

import logging
import re
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.logformatter import LogFormatter

_SECRET_SETTING = re.compile(r"('\w*(?:SECRET|TOKEN|PASS)\w*': ).*?(?=,\n '[A-Z_0-9]+': |}\Z)", re.DOTALL)


class QuietLogFormatter(LogFormatter):
    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        formatter = cls()
        logging.getLogger("scrapy.crawler").addFilter(_hide_secrets)
        if crawler.settings["LOG_LEVEL"] not in ("DEBUG", logging.DEBUG):
            vars(formatter).update(crawled=_nothing, scraped=_nothing)
        return formatter


def _nothing(*arguments: Any) -> None:
    return None


def _hide_secrets(record: logging.LogRecord) -> bool:
    if isinstance(record.args, dict) and isinstance(listed := record.args.get("settings"), str):
        record.args = {**record.args, "settings": _SECRET_SETTING.sub(r"\1'***'", listed)}
    return True
