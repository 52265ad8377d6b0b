"""`scrapy pause`."""

import argparse

from crawler.operate.command import CrawlCommand


class Command(CrawlCommand):
    """Tells every worker, through the store, to stop fetching from some sites or from all."""

    summary = "Stop every worker's requests, to all sites or to some, until `resume`"
    usage = "[SITE...]"
    example = "scrapy pause shop.example.com"

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.operate.steering.controls import pause
        from crawler.operate.targets import site_named
        from crawler.operate.terminal import show

        self.check_arguments(args)
        hosts = list(map(site_named, args))
        with self.store() as store:
            show(pause(store, hosts))
