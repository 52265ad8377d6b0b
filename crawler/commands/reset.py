"""`scrapy reset`."""

import argparse
import os
import sys
from pathlib import Path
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
        from crawler.store.opening import sqlite_path
        from crawler.store.sqlite.damage import is_damaged
        from crawler.store.sqlite.database import check_writable

        self.check_arguments(args, most=0)
        path = sqlite_path(self.config)
        has_file = not self.config.uses_redis and os.path.exists(path)
        if has_file:
            check_writable(path)
        if has_file and is_damaged(path):
            aside = self._set_aside(path, asks=not opts.yes)
            show([f"{path} was damaged, and is kept as {aside.name}."])
        else:
            self._clear(asks=not opts.yes)
        show([f"Forgot the crawl {self.config.crawl_name!r}."])
        if self.config.archive_folder.exists():
            show([f"Its archive is still in {self.config.archive_folder}"])

    def _clear(self, *, asks: bool) -> None:
        with self.store() as store:
            self._check_stopped(store)
            if asks:
                urls = counted(sum(store.totals().counts.values()), "URL")
                self._ask(f"Forget the crawl {self.config.crawl_name!r} in {store.place}, with its {urls}?")
            with store.exclusive():
                self._check_stopped(store)  # one may have started while the question was open
                store.clear()

    def _set_aside(self, path: Path, *, asks: bool) -> Path:
        from crawler.store.sqlite.damage import has_workers, set_aside_if_damaged

        if has_workers(path):
            raise CrawlError(f"{path} is damaged, but the crawl still has a worker: stop every worker first")
        if asks:
            self._ask(f"{path} is damaged. Set it aside, and forget the crawl {self.config.crawl_name!r}?")
        if (aside := set_aside_if_damaged(path)) is None:
            raise CrawlError("Nothing was reset: another process has taken up the crawl meanwhile")
        return aside

    def _check_stopped(self, store: "Store") -> None:
        if workers := store.workers():
            killed = "; a killed one counts until its lease ends" if self.config.uses_redis else ""
            raise CrawlError(
                f"The crawl {self.config.crawl_name!r} still has {counted(len(workers), 'worker')}, such as "
                f"{min(workers)}: stop every worker first{killed}"
            )

    def _ask(self, question: str) -> None:
        print(printable(f"{question} [y/N] "), end="", file=sys.stderr, flush=True)
        answer = sys.stdin.buffer.readline(100) if sys.stdin else b""
        if not (answer.endswith(b"\n") and sys.stdin.isatty()):
            print(file=sys.stderr)
        if answer.strip().lower() not in (b"y", b"yes"):
            raise CrawlError(
                "Nothing was reset" + ("" if answer else ": there was no answer. --yes skips the question")
            )
