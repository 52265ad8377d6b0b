"""Someone else's Scrapy project, which knows nothing of the crawler but the add-on's name."""

import json
import sys

from tests.support.runs import NO_WAITING


def start_spider(cli, spider, **values):
    """Through Scrapy's own `crawl` command, or `runspider` for a file."""
    feed = cli.folder / f"{spider.replace('/', '')}{len(list(cli.folder.glob('*.err')))}.jsonl"
    argv = [sys.executable, "-m", "scrapy", "runspider" if spider.endswith(".py") else "crawl", spider, "-o", feed]
    for name, value in (NO_WAITING | cli.settings | values).items():
        argv += ["-s" if name.isupper() else "-a", f"{name}={json.dumps(value) if isinstance(value, dict) else value}"]
    return cli.spawn(*argv, feed=feed, env={"SCRAPY_SETTINGS_MODULE": "tests.support.project.settings"})


def run_spider(cli, spider, status=0, **values):
    return start_spider(cli, spider, **values).wait(status)
