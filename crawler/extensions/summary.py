"""The few lines that end a crawl: what was done, and where it is."""

from time import monotonic
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler

from crawler.console import counted, say, spoken_duration
from crawler.errors import CrawlError
from crawler.frontier.frontier import Frontier
from crawler.model import Status


class Summary:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._began = monotonic()
        self._reason = ""
        crawler.signals.connect(self._closed, signals.spider_closed)
        crawler.signals.connect(self._stopped, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _closed(self, reason: str) -> None:
        self._reason = reason

    def _stopped(self) -> None:
        """After the feeds are closed, which may fail too."""
        frontier = Frontier.existing(self._crawler)
        if frontier is None or frontier.before is None or frontier.error:
            return
        try:
            frontier.output.flush()
            self._check_reached(frontier)
        except CrawlError as error:
            frontier.fail(error)
            return
        say(self._crawler.settings, "\n".join(self._lines(frontier)))

    def _check_reached(self, frontier: Frontier) -> None:
        counts, after = frontier.counts, frontier.after
        if self._reason != "finished" or not frontier.plan.reads_pages or after is None or not counts["failures"]:
            return
        answered = counts["skipped/robots"] or any(
            name.startswith(("status/2", "status/3", "status/4")) for name in counts
        )
        if not answered and not after.counts[Status.FETCHED]:
            raise CrawlError(f"No seed could be reached: {frontier.settling.last_failure}")

    def _lines(self, frontier: Frontier) -> list[str]:
        counts, config, after = frontier.counts, frontier.config, frontier.after
        skipped = {name.removeprefix("skipped/"): n for name, n in counts.items() if name.startswith("skipped/") and n}
        queued = after.counts[Status.QUEUED] if after else 0
        worked = counts["pages"] or counts["failures"] or skipped
        if not worked and self._reason == "finished":
            lines = [f"Nothing is left to do in the crawl {config.crawl_name!r}. To start it over, add -a fresh=true."]
        else:
            ending = "Finished" if self._reason == "finished" else f"Stopped ({self._reason})"
            parts = [counted(counts["pages"], "page") + " fetched", f"{counts['failures']:,} failed"]
            parts += [
                f"{counts[f'change/{kind}']:,} {kind}"
                for kind in ("changed", "unchanged", "gone")
                if counts[f"change/{kind}"]
            ]
            parts += [counted(counts["duplicates"], "near-duplicate")] * bool(counts["duplicates"])
            lines = [f"{ending} after {spoken_duration(monotonic() - self._began)}: {', '.join(parts)}."]
        if skipped:
            lines.append(
                "  Skipped:  " + ", ".join(f"{n:,} {why}" for why, n in sorted(skipped.items(), key=lambda s: -s[1]))
            )
        if full := sorted(frontier.picker.full_domains):
            lines.append(
                f"  Budget:   DOMAIN_PAGE_BUDGET was reached on {', '.join(full[:5])}{', ...' * (len(full) > 5)}"
            )
        if queued:
            lines.append(f"  Queued:   {counted(queued, 'URL')}; run the same command to carry on")
        if worked:
            lines += [
                f"  Feed:     {path}" for path in (frontier.output.feeds.paths() if frontier.output.feeds else ())
            ]
            lines += [f"  Archive:  {config.archive_folder}"] * config.warc_enabled
        if after and after.next_due_in is not None:
            when = f"in {spoken_duration(after.next_due_in)}" if after.next_due_in >= 1 else "on the next run"
            lines.append(f"  The next visit is due {when}.")
        return lines
