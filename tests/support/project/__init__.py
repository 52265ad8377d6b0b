"""Someone else's Scrapy project, which knows nothing of the crawler but the add-on's name."""

import json
import sys

from tests.support.runs import NO_WAITING

THEIR_PROJECT = {"SCRAPY_SETTINGS_MODULE": "tests.support.project.settings"}


def start_spider(cli, spider, command=("crawl",), settings_module=None, **values):
    """Through one of Scrapy's own commands."""
    feed = cli.folder / f"{spider}{len(list(cli.folder.glob('*.err')))}.jsonl"
    argv = [sys.executable, "-m", "scrapy", *command, spider, "-o", feed]
    for name, value in (NO_WAITING | cli.settings | values).items():
        argv += ["-s" if name.isupper() else "-a", f"{name}={json.dumps(value) if isinstance(value, dict) else value}"]
    return cli.spawn(
        *argv, feed=feed, env={"SCRAPY_SETTINGS_MODULE": settings_module} if settings_module else THEIR_PROJECT
    )


def run_spider(cli, spider, status=0, **values):
    return start_spider(cli, spider, **values).wait(status)
