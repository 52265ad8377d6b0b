"""What must have left the process before a page is acknowledged: its item and its archive records."""

import asyncio
import logging
from collections.abc import Callable

from scrapy.settings import BaseSettings

from crawler.archive.capture import Capture, Location
from crawler.archive.upload import Uploader
from crawler.archive.writer import ArchiveWriter
from crawler.config import Config
from crawler.config.defaults import VERSION
from crawler.console import RERUN
from crawler.errors import CrawlError
from crawler.feeds.checks import Feeds
from crawler.feeds.flush import FeedFlusher, FeedNotStored
from crawler.feeds.storage import FeedLost
from crawler.net.s3 import client_options

logger = logging.getLogger(__name__)


class Output:
    """The feeds and the archive, flushed together."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.feeds: FeedFlusher | None = None
        self.later_feeds: Feeds = {}  # of the workers that start once this one has joined the crawl
        self.rerun = RERUN
        self.crawl_id = ""  # differs after the crawl was started over
        self._archive: ArchiveWriter | None = None
        self._uploader: Uploader | None = None
        self._failure: OSError | None = None

    def open(self, settings: BaseSettings) -> None:
        config = self._config
        if not config.warc_enabled:
            return
        if config.warc_upload_uri:
            self._uploader = Uploader(config.warc_upload_uri, client_options(settings))
        try:
            self._archive = ArchiveWriter(
                config.archive_folder,
                max_file_bytes=config.warc_max_size,
                software=f"crawler/{VERSION}",
                on_finished=self._uploader.submit if self._uploader else None,
            )
        except OSError as error:
            raise CrawlError(f"Cannot write the archive in {config.archive_folder}: {error.strerror}") from error
        if self._uploader:
            self._uploader.catch_up(config.archive_folder)

    def archive(self, capture: Capture) -> Location | None:
        if self._archive and not self._failure:
            capture.facts["crawl"] = self.crawl_id
            try:
                return self._archive.write(capture)
            except OSError as error:
                self._failure = OSError(error.errno, f"{error.strerror}, writing to {self._config.archive_folder}")
        return None

    def _sinks(self) -> list[FeedFlusher | ArchiveWriter]:
        return [sink for sink in (self.feeds, self._archive) if sink]

    def flush(self) -> None:
        """Raises from the first failed write onwards, so that nothing is acknowledged after it."""
        try:
            if self._failure:
                raise self._failure
            for sink in self._sinks():
                sink.flush()
        except FeedNotStored as error:
            raise CrawlError(f"{error}. Running again fetches only the pages that are still queued.") from error
        except FeedLost as error:
            remedy = "`scrapy export` writes them again" if self._config.warc_enabled else "Only a new crawl gets them"
            raise CrawlError(f"{error}. {remedy}; to fetch the rest, {self.rerun}.") from error
        except OSError as error:
            raise CrawlError(f"{error.strerror or error}. No page is lost: mend that and {self.rerun}.") from error

    def sync(self) -> None:
        """Blocks: for another thread."""
        try:
            for sink in self._sinks():
                sink.sync()
        except OSError as error:
            self._failure = self._failure or error

    async def close(self, is_stopping: Callable[[], bool]) -> int:
        """Returns the number of WARC files that were not uploaded. `is_stopping` makes it impatient."""
        archive, self._archive = self._archive, None
        unfinished = 0
        try:
            if archive:
                await asyncio.to_thread(archive.close)
        except OSError as error:
            logger.warning("Could not finish the last WARC file (%s); the next run will", error.strerror)
            unfinished = 1
        if self._uploader is None:
            return 0
        owed = await self._uploader.close(is_stopping)
        self._uploader = None
        return unfinished + len(owed)

    def report_unclosed(self) -> bool:
        """After a second Ctrl-C, which closes nothing. True if that left a feed or an upload undone."""
        problems = self.feeds.unfinished() if self.feeds else []
        for problem in problems:
            logger.error("%s", problem)
        return bool(self._uploader and self._uploader.report_owed()) or bool(problems)
