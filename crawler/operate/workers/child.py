"""A worker's side: it runs the crawl, reports to the supervisor, and stops when the supervisor hangs up or dies."""

import contextlib
import os
import signal
import threading
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter, FileFeedStorage
from scrapy.settings import SETTINGS_PRIORITIES

from crawler.errors import InputError
from crawler.extensions.progress import Progress
from crawler.extensions.summary import Ending, Summary
from crawler.feeds.checks import Feeds, configured_feeds
from crawler.frontier.frontier import Frontier
from crawler.operate.workers.feeds import is_stream, own_feeds
from crawler.store.batch import Batch

Message = tuple[Literal["joined", "working", "ended"], Ending]

# What the first worker does to the crawl holds for all, and must not be done again.
_ONCE_ARGUMENTS = ("fresh", "topic")
_ONCE_SETTINGS = {"SCHEDULER_FLUSH_ON_START": False, "LOG_FILE_APPEND": True}
# `scrapy crawl` puts the command line's settings back after the crawler is made.
_PRIORITY = SETTINGS_PRIORITIES["cmdline"] + 1
_OWN_SIGNAL_SECONDS = 0.1
_ORPHAN_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Role:
    """What the supervisor tells a worker that it starts."""

    number: int
    count: int
    life: int  # 1 until a worker of this number has joined the crawl
    leads: bool
    orders: Connection  # one message says that all have joined; its end says to stop
    reports: Connection


class Child:
    """Adapts a crawl to being one worker among several."""

    def __init__(self, role: Role) -> None:
        self._role = role
        self._supervisor = os.getppid()
        self._all_joined = False
        self._crawler: Crawler | None = None
        self.later_feeds: Feeds = {}
        threading.Thread(target=self._obey, name="supervisor", daemon=True).start()

    def arguments(self, given: dict[str, str], *, for_web: bool) -> dict[str, str]:
        once = _ONCE_ARGUMENTS if for_web and not self._role.leads else ()
        return {name: value for name, value in given.items() if name not in once}

    def adopt(self, crawler: Crawler) -> None:
        """Call before the crawl begins, once the spider's own settings are in."""
        role, settings, self._crawler = self._role, crawler.settings, crawler
        feeds = configured_feeds(settings)
        if role.count > 1 and (streams := list(filter(is_stream, feeds))):
            raise InputError(f"Workers would mix their items on {streams[0]}: name a file, as in -o pages.jsonl")
        if role.leads:  # it checks them for all, before it changes the crawl
            for number in range(2, role.count + 1):
                self.later_feeds |= own_feeds(feeds, number, 1)
        extensions = {"crawler.extensions.summary.Summary": None, Reporter: 0}
        if role.number > 1:
            extensions |= {"crawler.extensions.progress.Progress": None, QuietProgress: 0}
        os.environ["TERM"] = "dumb"  # several workers write to the terminal, so none may draw on it
        changes: dict[str, Any] = {
            "FEEDS": own_feeds(feeds, role.number, role.life),
            "FEED_URI": None,
            "EXTENSIONS": settings.getdict("EXTENSIONS") | extensions,
            "LOG_FORMAT": f"worker {role.number}: {settings['LOG_FORMAT']}",
        }
        settings.setdict(changes | ({} if role.leads else _ONCE_SETTINGS), _PRIORITY)
        vars(crawler)["child"] = self

    def attach(self, frontier: Frontier) -> None:
        # Or a small crawl could end before the last worker came, which would then begin it anew.
        is_seeding = frontier.sync.is_seeding
        frontier.sync.is_seeding = lambda: not self._all_joined or is_seeding()

    @property
    def leads(self) -> bool:
        return self._role.leads

    def report(self, report: Message) -> None:
        with contextlib.suppress(OSError):  # the supervisor is dead, and `_obey` knows
            self._role.reports.send(report)

    def _obey(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                self._all_joined = self._role.orders.recv()
        # A service manager signals every process, and Scrapy takes a second signal as an order to quit uncleanly.
        time.sleep(_OWN_SIGNAL_SECONDS)
        crawler = self._crawler
        frontier = crawler and Frontier.existing(crawler)
        # One that is closing of its own accord is told too, so that it does not wait long for an upload.
        if not (crawler and frontier and frontier.is_stopping and not crawler.crawling):
            os.kill(os.getpid(), signal.SIGTERM)
        while os.getppid() == self._supervisor:
            time.sleep(1)
        time.sleep(_ORPHAN_SECONDS)
        os.killpg(0, signal.SIGKILL)


class QuietProgress(Progress):
    """Reports to the store and prints nothing."""

    async def _print_line(self) -> None:
        """The first worker's lines are about the whole crawl."""


class Reporter(Summary):
    """Sends to the supervisor what a lone worker would print."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._child: Child = vars(crawler)["child"]
        self._frontier = Frontier.of(crawler)
        self._frontier.greets = self._child.leads
        self._frontier.plan.only_joins = not self._child.leads
        self._frontier.output.later_feeds = self._child.later_feeds
        crawler.signals.connect(self._started, signals.engine_started)

    def _started(self) -> None:
        if self._frontier.is_open:
            self._empty_overwritten_feeds()
            self._child.attach(self._frontier)
            self._frontier.sync.after_batch.append(self._after_batch)
            self._child.report(("joined", self.ending(self._frontier)))

    def _empty_overwritten_feeds(self) -> None:
        """Scrapy would wait for the first item, and a worker that is restarted before then appends."""
        exporter = self._crawler.get_extension(FeedExporter)
        for slot in exporter.slots if exporter else ():
            storage = slot.storage
            if isinstance(storage, FileFeedStorage) and storage.write_mode == "wb" and slot.file is None:
                with contextlib.suppress(OSError):  # opening the feed will report it
                    if Path(storage.path).is_file():
                        os.truncate(storage.path, 0)

    def _after_batch(self, batch: Batch) -> None:
        if batch.tallies:
            self._child.report(("working", self.ending(self._frontier)))

    def show(self, ending: Ending) -> None:
        self._child.report(("ended", ending))
