"""Keeps the secrets among the settings out of Scrapy's log."""

import logging
import re
from typing import Self

from scrapy.crawler import Crawler
from scrapy.logformatter import LogFormatter

_SECRET_SETTING = re.compile(r"('\w*(?:SECRET|TOKEN|PASS)\w*': ).*?(?=,\n '[A-Z_0-9]+': |}\Z)", re.DOTALL)


class DiscreetLogFormatter(LogFormatter):
    """Scrapy's own, which also blanks passwords and tokens in the list of settings."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        logging.getLogger("scrapy.crawler").addFilter(_hide_secrets)
        return cls()


def _hide_secrets(record: logging.LogRecord) -> bool:
    if isinstance(record.args, dict) and isinstance(listed := record.args.get("settings"), str):
        record.args = {**record.args, "settings": _SECRET_SETTING.sub(r"\1'***'", listed)}
    return True
