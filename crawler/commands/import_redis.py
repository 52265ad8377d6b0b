"""`scrapy import_redis`."""

import argparse
from contextlib import closing
from typing import TYPE_CHECKING

from scrapy import Spider
from scrapy.spiderloader import get_spider_loader

from crawler.config import Config
from crawler.config.defaults import apply_defaults
from crawler.console import counted
from crawler.errors import CrawlError, InputError
from crawler.operate.command import CrawlCommand
from crawler.operate.terminal import show, warn

if TYPE_CHECKING:
    from crawler.operate.migration.importing import Imported


class Command(CrawlCommand):
    """Copies a spider's seen set and pending requests from scrapy-redis's keys, which it leaves as they are."""

    summary = "Carry on a scrapy-redis crawl: import its seen set and its pending requests"
    usage = "SPIDER"
    example = "scrapy import_redis shop"

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.operate.migration.importing import Importer
        from crawler.store.opening import open_store
        from crawler.store.redis import RedisStore

        self.check_arguments(args, least=1, most=1)
        assert self.settings is not None
        spider = self._spider(args[0])
        spider.update_settings(self.settings)
        apply_defaults(self.settings, spider.name)
        config = Config.from_settings(self.settings)
        if not config.uses_redis:
            raise InputError("Name the Redis that scrapy-redis used, as in -s REDIS_URL=redis://localhost:6379/0")
        if config.scheduler_flush_on_start:
            raise InputError("SCHEDULER_FLUSH_ON_START is on, so the next run would forget the import: turn it off")
        with closing(open_store(config, self.settings)) as store:
            assert isinstance(store, RedisStore)
            importer = Importer(store, config, self.settings, spider)
            result = importer.run()
        show(
            [
                f"Imported into the crawl {config.crawl_name!r}: "
                f"{counted(result.fingerprints, 'fingerprint')} ({result.new_fingerprints:,} new) and "
                f"{counted(result.requests, 'pending request')} ({result.new_requests:,} new).",
                f"{importer.old.seen_key} and {importer.old.queue_key} are unchanged.",
            ]
        )
        _report_losses(result)

    def _spider(self, name: str) -> Spider:
        """Only its methods are needed, and its constructor may want arguments."""
        assert self.settings is not None
        try:
            cls = get_spider_loader(self.settings).load(name)
        except KeyError:
            raise InputError(f"This project has no spider {name!r}; `scrapy list` shows those it has") from None
        if hasattr(cls, "prepare_frontier"):
            raise InputError(f"{name!r} cannot run on scrapy-redis: name the spider that did")
        return object.__new__(cls)


def _report_losses(result: "Imported") -> None:
    if result.may_not_match:
        warn(
            "The pending requests are not in the seen set, so it may hold another kind of fingerprint "
            "than scrapy-redis's own. If so, its pages will be fetched again."
        )
    for cause, count in result.causes.most_common():
        warn(f"{counted(count, 'request')} not imported: {cause}")
    for name in result.named:
        warn(f"Not imported: {name}")
    problems = []
    if result.causes:
        problems.append(f"{counted(result.causes.total(), 'pending request')} stayed in the old queue only")
    if result.other_fingerprints:
        problems.append(f"the seen set has {counted(result.other_fingerprints, 'value')} of an unknown kind")
    if result.was_changing:
        problems.append("the old keys changed meanwhile, so stop scrapy-redis's workers and import again")
    if problems:
        raise CrawlError(f"The import is incomplete: {'; '.join(problems)}")
