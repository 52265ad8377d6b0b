"""`scrapy resume`."""

import argparse

from crawler.operate.command import CrawlCommand


class Command(CrawlCommand):
    """Lets the workers fetch again from what `scrapy pause` stopped."""

    summary = "Lift every pause, or those of some sites"
    usage = "[SITE...]"
    example = "scrapy resume shop.example.com"

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.operate.steering.controls import resume
        from crawler.operate.targets import site_named
        from crawler.operate.terminal import show

        self.check_arguments(args)
        hosts = list(map(site_named, args))
        with self.store() as store:
            show(resume(store, hosts))
