"""`scrapy report`."""

import argparse
import sys
from pathlib import Path

from crawler.errors import CrawlError
from crawler.operate.command import CrawlCommand


class Command(CrawlCommand):
    """Saves the dashboard as one HTML file that needs no server."""

    summary = "Write the dashboard, with its lists in full, as one HTML file"
    example = "scrapy report -o report.html"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "-o", "--output", metavar="FILE", help="- for standard output (default: report.html in the crawl's folder)"
        )

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.operate.dashboard.pages import report
        from crawler.operate.terminal import show

        self.check_arguments(args, most=0)
        with self.store() as store:
            page = report(store, self.config).encode()
        if opts.output == "-":
            sys.stdout.buffer.write(page)
            return
        path = Path(opts.output).expanduser() if opts.output else self.config.folder / "report.html"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(page)
        except OSError as error:
            advice = "" if opts.output else "; -o FILE writes the report elsewhere"
            raise CrawlError(f"Cannot write {path}: {error.strerror}{advice}") from error
        show([f"Wrote {path}"])
