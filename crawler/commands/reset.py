"""`scrapy reset`."""

import argparse
import sys
from typing import TYPE_CHECKING

from crawler.console import counted, printable
from crawler.errors import CrawlError
from crawler.operate.command import CrawlCommand

if TYPE_CHECKING:
    from crawler.store.base import Store


class Command(CrawlCommand):
    """Clears a stopped crawl from its store, once the operator has confirmed it."""

    summary = "Forget a crawl's URLs, scope and history, after asking; its archive and feeds stay"
    example = "scrapy reset -s CRAWL_NAME=news"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("-y", "--yes", action="store_true", help="do not ask")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.operate.terminal import show

        self.check_arguments(args, most=0)
        with self.store() as store:
            self._check_stopped(store)
            if not opts.yes:
                self._ask(store)
            with store.exclusive():
                self._check_stopped(store)  # one may have started while the question was open
                store.clear()
        show([f"Forgot the crawl {self.config.crawl_name!r}."])
        if self.config.archive_folder.exists():
            show([f"Its archive is still in {self.config.archive_folder}"])

    def _check_stopped(self, store: "Store") -> None:
        if workers := store.workers():
            killed = "; a killed one counts until its lease ends" if self.config.uses_redis else ""
            raise CrawlError(
                f"The crawl {self.config.crawl_name!r} still has {counted(len(workers), 'worker')}, such as "
                f"{min(workers)}: stop every worker first{killed}"
            )

    def _ask(self, store: "Store") -> None:
        urls = counted(sum(store.totals().counts.values()), "URL")
        question = f"Forget the crawl {self.config.crawl_name!r} in {store.place}, with its {urls}? [y/N] "
        print(printable(question), end="", file=sys.stderr, flush=True)
        answer = sys.stdin.buffer.readline(100) if sys.stdin else b""
        if not (answer.endswith(b"\n") and sys.stdin.isatty()):
            print(file=sys.stderr)
        if answer.strip().lower() not in (b"y", b"yes"):
            raise CrawlError(
                "Nothing was reset" + ("" if answer else ": there was no answer. --yes skips the question")
            )
