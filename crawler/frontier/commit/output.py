"""What must have left the process before a page is acknowledged: its item and its archive records."""

import logging

from scrapy.settings import BaseSettings

from crawler.archive.capture import Capture, Location
from crawler.archive.upload import Uploader
from crawler.archive.writer import ArchiveWriter
from crawler.config import Config
from crawler.config.defaults import VERSION
from crawler.console import RERUN
from crawler.errors import CrawlError
from crawler.feeds.checks import Feeds
from crawler.feeds.flush import FeedFlusher
from crawler.feeds.storage import FeedLost

logger = logging.getLogger(__name__)

_S3_OPTIONS = {
    "AWS_ACCESS_KEY_ID": "aws_access_key_id",
    "AWS_SECRET_ACCESS_KEY": "aws_secret_access_key",
    "AWS_SESSION_TOKEN": "aws_session_token",
    "AWS_ENDPOINT_URL": "endpoint_url",
    "AWS_REGION_NAME": "region_name",
}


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
            options = {option: settings[name] for name, option in _S3_OPTIONS.items() if settings[name]}
            self._uploader = Uploader(config.warc_upload_uri, options)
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

    def close(self) -> None:
        """Blocks until the uploads are done."""
        try:
            if self._archive:
                self._archive.close()
        except OSError as error:
            logger.warning("Could not finish the last WARC file (%s); the next run will", error.strerror)
        self._archive = None
        for problem in self._uploader.close() if self._uploader else ():
            logger.warning("%s", problem)
