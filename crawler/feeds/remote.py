"""Scrapy's remote feed storages, changed so that a failed upload keeps its items and a silent server can be left."""

import contextlib
import logging
import os
import threading
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any, Self

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.extensions import feedexport
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from crawler.net.s3 import client_options, in_this_thread, make_client
from crawler.net.transfer import wait_while_it_moves

logger = logging.getLogger(__name__)

_PATIENCE_SECONDS = 300.0  # longer than the S3 client's retries; FTP has no timeout of its own


class NotUploaded(OSError):
    """A remote feed could not be stored, and its items are in a local file."""

    def __init__(self, cause: str, kept: str) -> None:
        super().__init__(f"{cause}. Its items are kept in {kept}")


class KeptUntilStored(feedexport.BlockingFeedStorage):
    """Removes the feed's temporary file only once the server has it."""

    def open(self, spider: Spider) -> IO[bytes]:
        self._crawler = spider.crawler
        file = NamedTemporaryFile(prefix="feed-", dir=self._crawler.settings["FEED_TEMPDIR"] or None, delete=False)  # noqa: SIM115
        self.kept = file.name
        return file

    def store(self, file: IO[bytes]) -> Deferred[None]:
        return deferred_from_coro(self._store(file))

    async def _store(self, file: IO[bytes]) -> None:
        file.flush()
        errors: list[Exception] = []

        def upload() -> None:
            try:
                self._store_in_thread(file)
            except Exception as error:
                errors.append(error)

        thread = threading.Thread(target=upload, name="feed-upload", daemon=True)
        thread.start()
        has_ended = await wait_while_it_moves(
            thread,
            lambda: self._progress(file),
            patience_seconds=_PATIENCE_SECONDS,
            is_stopping=lambda: not self._crawler.crawling,
            on_slow=lambda: logger.warning("Waiting to upload a feed. Until then its items are in %s.", self.kept),
        )
        if errors or not has_ended:
            cause = " ".join(f"{type(errors[0]).__name__} {errors[0]}".split()) if errors else "no answer in time"
            raise NotUploaded(cause, self.kept)
        Path(self.kept).unlink(missing_ok=True)

    def _progress(self, file: IO[bytes]) -> int:
        with contextlib.suppress(OSError, ValueError):  # the other thread closes it
            return os.lseek(file.fileno(), 0, os.SEEK_CUR)
        return -1


class S3Storage(KeptUntilStored, feedexport.S3FeedStorage):
    """Also heeds AWS_VERIFY and AWS_USE_SSL, which Scrapy's feeds do not."""

    _sent_bytes = 0
    _options: dict[str, Any]

    @classmethod
    def from_crawler(cls, crawler: Crawler, uri: str, *, feed_options: dict[str, Any] | None = None) -> Self:
        storage = super().from_crawler(crawler, uri, feed_options=feed_options)
        keys = {"aws_access_key_id": storage.access_key, "aws_secret_access_key": storage.secret_key}
        storage._options = client_options(crawler.settings) | keys  # the address may hold them
        return storage

    def open(self, spider: Spider) -> IO[bytes]:
        self.s3_client = make_client(self._options)  # now, or the time that it takes would count as silence
        return super().open(spider)

    def _store_in_thread(self, file: IO[bytes]) -> None:
        with file, contextlib.closing(self.s3_client) as client:
            file.seek(0)
            extras = {"ACL": self.acl} if self.acl else None
            client.upload_fileobj(file, self.bucketname, self.keyname, extras, self._count, in_this_thread())

    def _count(self, sent_bytes: int) -> None:
        self._sent_bytes += sent_bytes

    def _progress(self, file: IO[bytes]) -> int:
        return self._sent_bytes  # boto3 reads far ahead of what it has sent


class FtpStorage(KeptUntilStored, feedexport.FTPFeedStorage):
    """An FTP feed that keeps its items if the upload fails."""
