"""`scrapy workers`: one crawl on several cores."""

import argparse
import gc
import os
import sys
from typing import TYPE_CHECKING

from scrapy import Spider
from scrapy.commands import BaseRunSpiderCommand
from scrapy.crawler import AsyncCrawlerProcess, Crawler
from scrapy.spiderloader import get_spider_loader
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import load_object

from crawler.commands import crawl
from crawler.config.values import checked, whole
from crawler.console import counted, printable
from crawler.errors import InputError
from crawler.operate.command import CrawlCommand

if TYPE_CHECKING:
    from crawler.operate.workers.child import Role

_MAX_WORKERS = 256


class Command(CrawlCommand, BaseRunSpiderCommand):
    """Runs a supervisor, which forks the workers."""

    summary = "Run a crawl with several workers on this machine"
    usage = "SPIDER"
    example = "scrapy workers -n 4 web -a seeds=seeds.txt -o pages.jsonl"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("-n", "--workers", metavar="N", help="how many workers (default: one for each core)")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.extensions.summary import ending_lines
        from crawler.operate.workers.supervisor import Supervisor

        settings = self.settings
        assert settings is not None
        self.check_arguments(args, 1, 1)
        count = checked("-n", opts.workers, whole(1)) if opts.workers is not None else min(_cores(), _MAX_WORKERS)
        if count > _MAX_WORKERS:
            raise InputError(f"-n must be at most {_MAX_WORKERS}, not {count}")
        loader = get_spider_loader(settings)
        if args[0] not in loader.list():
            raise InputError(f"There is no spider {args[0]!r}; there are: {', '.join(loader.list())}")
        spider = loader.load(args[0])

        def tell(message: str) -> None:
            if settings.getbool("LOG_ENABLED"):
                print(printable(message), file=sys.stderr, flush=True)

        gc.freeze()  # or each worker's collector would copy the pages that they share
        supervisor = Supervisor(count, lambda role: self._work(role, spider, opts), tell)
        if ending := supervisor.run():
            restarts = f", with {counted(supervisor.restarts, 'restart')}" * bool(supervisor.restarts)
            tell("\n".join([*ending_lines(ending), f"  Workers:  {count}{restarts}"]))
        has_lost_work = ending is not None and ending.losses.fails_the_run(ending.counts)
        self.exitcode = supervisor.status or int(has_lost_work)

    def _work(self, role: "Role", spider: type[Spider], opts: argparse.Namespace) -> int:
        """Runs in the worker's own process."""
        from crawler.frontier.frontier import Frontier
        from crawler.operate.workers.child import Child
        from crawler.operate.workers.supervisor import FAILED, REFUSED

        child, crawlers = Child(role), list[Crawler]()

        class WorkersCrawl(crawl.Command):
            def _create_crawler(self, spidercls: type[Spider] | str) -> Crawler:
                crawlers.append(super()._create_crawler(spidercls))
                _check_addon(crawlers[0])
                child.adopt(crawlers[0])
                return crawlers[0]

        command = WorkersCrawl()
        command.settings = self.settings
        command.crawler_process = AsyncCrawlerProcess(self.settings)
        opts.spargs = child.arguments(opts.spargs, for_web=hasattr(spider, "prepare_frontier"))
        try:
            command.run([spider.name], opts)
        except InputError as error:
            print(f"Error: {printable(str(error))}", file=sys.stderr)
            return REFUSED
        frontier = Frontier.existing(crawlers[0])
        gave_up = frontier is None or frontier.error or frontier.before is None
        return FAILED if command.exitcode == 1 and gave_up else command.exitcode


def _check_addon(crawler: Crawler) -> None:
    from crawler.addon import Addon

    addons = map(load_object, build_component_list(crawler.settings["ADDONS"]))
    if not any(isinstance(each, type) and issubclass(each, Addon) for each in addons):
        raise InputError('Workers can share a crawl only through the add-on: set ADDONS = {"crawler.Addon": 0}')


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
