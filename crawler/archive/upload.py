"""Copies finished archive files to S3-compatible storage. Local files are only ever read.

A file's index goes up after the file, so an index in the bucket means that both are there.
"""

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from crawler.archive.capture import index_path
from crawler.archive.reader import archive_files
from crawler.console import counted, listed
from crawler.errors import InputError
from crawler.net.s3 import in_this_thread, make_client
from crawler.net.transfer import wait_while_it_moves

logger = logging.getLogger(__name__)

RETRY_SECONDS = 60.0
_PATIENCE_SECONDS = 45.0  # less than the client's timeout, so that sending a file again is not taken for progress


class Uploader:
    """Sends finished WARC files and their indexes to a bucket, from a thread of its own.

    `client_options` are passed to `boto3.client`: `endpoint_url`, `region_name`, `aws_access_key_id` and so on.
    """

    def __init__(self, uri: str, client_options: dict[str, Any]) -> None:
        self._bucket, _, prefix = uri.removeprefix("s3://").partition("/")
        if not uri.startswith("s3://") or not self._bucket or "@" in uri or ":" in self._bucket:
            raise InputError("The archive's upload address must look like s3://bucket/prefix, without credentials")
        self._prefix = prefix.strip("/") + "/" if prefix.strip("/") else ""
        self._place = f"s3://{self._bucket}/{self._prefix}"
        self._client = make_client(client_options)
        self._owed: dict[Path, None] = {}  # in the order of their turns
        self._guard = threading.Lock()
        self._wake = threading.Event()
        self._is_closing = False
        self._steps = 0  # of progress
        self._cause = ""  # of the latest failure, until all is uploaded
        # A daemon, so that a dead server cannot hold up an exit: the next run catches up.
        self._thread = threading.Thread(target=self._work, name="archive-upload", daemon=True)
        self._thread.start()

    def submit(self, *paths: Path) -> None:
        with self._guard:
            self._owed.update(dict.fromkeys(paths))
        self._wake.set()

    def catch_up(self, folder: Path) -> None:
        """Upload the folder's finished files that the bucket lacks."""
        self.submit(*(path for path in archive_files(folder) if index_path(path).exists()))

    async def close(self, is_stopping: Callable[[], bool] = lambda: False) -> list[Path]:
        """Wait while the uploads make progress. Logs and returns the files that may not be in the bucket."""
        self._is_closing = True
        self._wake.set()
        await wait_while_it_moves(
            self._thread,
            lambda: self._steps,
            patience_seconds=_PATIENCE_SECONDS,
            is_stopping=is_stopping,
            on_slow=self._tell_of_waiting,
        )
        return self.report_owed()

    def report_owed(self) -> list[Path]:
        if owed := sorted(self._turns(), reverse=True):
            logger.warning(
                "Not uploaded to %s, or not confirmed there (%s): %s. The next run uploads those still in %s.",
                self._place,
                self._cause or "no answer in time",
                listed([path.name for path in owed]),
                owed[0].parent,
            )
        return owed

    def _tell_of_waiting(self) -> None:
        owed = counted(len(self._owed), "WARC file")
        logger.warning("Waiting to upload %s to %s. If this run is stopped, the next one does it.", owed, self._place)

    def _turns(self) -> list[Path]:
        with self._guard:
            return list(self._owed)

    def _work(self) -> None:
        is_last_round = False
        while not is_last_round:
            self._wake.wait(RETRY_SECONDS)
            self._wake.clear()
            is_last_round = self._is_closing
            for path in self._turns():
                # After the server has failed once, the rest would fail too, each as slowly.
                if not self._take_turn(path) and path.exists():
                    break
            if not self._owed:
                self._cause = ""
        self._client.close()

    def _take_turn(self, path: Path) -> bool:
        try:
            self._upload(path)
        except Exception as error:  # boto3, botocore and the OS share no narrower class.
            is_news, self._cause = not self._cause, " ".join(str(error).split())
            if is_news and not self._is_closing:
                logger.warning("Could not upload %s to %s (%s). It is tried again.", path, self._place, self._cause)
            with self._guard:
                self._owed[path] = self._owed.pop(path)  # to the back, so that it holds up no other
            return False
        with self._guard:
            del self._owed[path]
        self._note_progress()
        return True

    def _upload(self, path: Path) -> None:
        if not self._is_in_bucket(index_path(path)):
            for file in (path, index_path(path)):
                key = self._prefix + file.name
                self._client.upload_file(
                    str(file), self._bucket, key, Config=in_this_thread(), Callback=self._note_progress
                )

    def _note_progress(self, sent_bytes: int = 0) -> None:
        self._steps += 1

    def _is_in_bucket(self, file: Path) -> bool:
        try:
            stored = self._client.head_object(Bucket=self._bucket, Key=self._prefix + file.name)
        except self._client.exceptions.ClientError:
            return False  # It is missing, or these credentials may only write.
        # The user may remove a file that another worker has uploaded.
        return not file.exists() or bool(stored["ContentLength"] == file.stat().st_size)
