"""`scrapy crawl`, with one clear line and a non-zero status for a crawl that could not do its job."""

import argparse
import gc
import sys

from scrapy.commands.crawl import Command as ScrapyCrawl
from scrapy.exceptions import UsageError
from scrapy.utils.defer import deferred_from_coro
from twisted.python.failure import Failure

from crawler.console import printable
from crawler.errors import CrawlError, InputError
from crawler.tuning import tune_memory


class Command(ScrapyCrawl):
    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        tune_memory()
        from crawler.frontier.frontier import Frontier

        if len(args) != 1:
            raise UsageError("name one spider, as in: scrapy crawl web -a seeds=https://example.com/", print_help=False)
        process = self.crawler_process
        assert process
        if args[0] not in (names := process.spider_loader.list()):
            raise UsageError(f"there is no spider {args[0]!r}; there are: {', '.join(names)}", print_help=False)
        crawler = self._create_crawler(args[0])
        deferred_from_coro(process.crawl(crawler, **opts.spargs)).addErrback(self._refuse)
        # What is imported lives for ever, so the collector need not look at it again.
        gc.freeze()
        process.start()
        gc.freeze()  # spares the full collection at exit
        frontier = Frontier.existing(crawler)
        if process.bootstrap_failed or (frontier and frontier.error):
            self.exitcode = self.exitcode or 1

    def _refuse(self, failure: Failure) -> Failure | None:
        if not isinstance(failure.value, CrawlError):
            return failure
        print(f"Error: {printable(str(failure.value))}", file=sys.stderr)
        self.exitcode = 2 if isinstance(failure.value, InputError) else 1
        return None
