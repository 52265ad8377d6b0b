"""`scrapy block`."""

import argparse

from crawler.operate.command import CrawlCommand


class Command(CrawlCommand):
    """Adds, lifts or lists the sites and URL prefixes that workers must not fetch."""

    summary = "Drop sites or URL prefixes from a crawl; with no argument, list the blocks"
    usage = "[SITE|PREFIX...]"
    example = "scrapy block ads.example.com https://example.com/calendar/"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--lift", action="store_true", help="lift these blocks, and queue what they dropped")
        parser.add_argument("--json", action="store_true", help="print the blocks then in force as a JSON list")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.frontier.state.control import BLOCK, named
        from crawler.operate.steering.controls import block, lift
        from crawler.operate.targets import blocks_named
        from crawler.operate.terminal import show, show_json

        self.check_arguments(args, least=int(opts.lift))
        targets = list(map(blocks_named, args))
        with self.store() as store:
            lines = []
            if targets:
                blocks = [each for target in targets for each in target]
                lines = list(lift(store, self.config, targets) if opts.lift else block(store, blocks))
            in_force = sorted(named(store.meta(), BLOCK))
        if opts.json:
            show_json(in_force)
        else:
            show(lines or in_force or ["Nothing is blocked."])
