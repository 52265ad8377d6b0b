"""Copies finished archive files to S3-compatible storage. Local files are only ever read.

A file's index goes up after the file, so an index in the bucket means that both are there.
"""

import queue
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from crawler.archive.capture import index_path
from crawler.archive.reader import archive_files
from crawler.errors import InputError

_MAX_PROBLEMS = 20


class Uploader:
    """Sends finished WARC files and their indexes to a bucket, from a thread of its own.

    `client_options` are passed to `boto3.client`: `endpoint_url`, `region_name`, `aws_access_key_id` and so on.
    """

    def __init__(self, uri: str, client_options: dict[str, Any]) -> None:
        self._bucket, _, prefix = uri.removeprefix("s3://").partition("/")
        if not uri.startswith("s3://") or not self._bucket or "@" in uri or ":" in self._bucket:
            raise InputError("The archive's upload address must look like s3://bucket/prefix, without credentials")
        self._prefix = prefix.strip("/") + "/" if prefix.strip("/") else ""
        self._client = _make_client(client_options)
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._problems: dict[Path, str] = {}
        # A daemon, so that a dead server cannot hold up an exit: the next run catches up.
        self._thread = threading.Thread(target=self._work, name="archive-upload", daemon=True)
        self._thread.start()

    def submit(self, path: Path) -> None:
        self._jobs.put(partial(self._upload, path))

    def catch_up(self, folder: Path) -> None:
        """Upload the folder's finished files that the bucket lacks."""
        self._jobs.put(partial(self._catch_up, folder))

    def close(self, timeout_seconds: float | None = None) -> list[str]:
        """Wait for the uploads, and return a line for each that failed."""
        self._jobs.put(None)
        self._thread.join(timeout_seconds)
        problems = list(self._problems.values())
        if len(problems) > _MAX_PROBLEMS:
            problems[_MAX_PROBLEMS:] = [f"{len(problems) - _MAX_PROBLEMS} more archive files were not uploaded"]
        if self._thread.is_alive():
            problems.append("Some archive files were not uploaded in time. The next run uploads them.")
        return problems

    def _work(self) -> None:
        while job := self._jobs.get():
            job()
        self._client.close()

    def _catch_up(self, folder: Path) -> None:
        for path in archive_files(folder):
            # After one failure the rest would fail too, each as slowly.
            if index_path(path).exists() and not self._upload(path):
                return

    def _upload(self, path: Path) -> bool:
        from boto3.s3.transfer import TransferConfig

        try:
            if not self._is_in_bucket(index_path(path)):
                for file in (path, index_path(path)):
                    key = self._prefix + file.name
                    self._client.upload_file(str(file), self._bucket, key, Config=TransferConfig(use_threads=False))
        except Exception as error:  # boto3, botocore and the OS share no narrower class.
            cause = " ".join(str(error).split())
            self._problems[path] = f"{path} was not uploaded to s3://{self._bucket}/{self._prefix}: {cause}"
            return False
        self._problems.pop(path, None)
        return True

    def _is_in_bucket(self, file: Path) -> bool:
        try:
            stored = self._client.head_object(Bucket=self._bucket, Key=self._prefix + file.name)
        except self._client.exceptions.ClientError:
            return False  # It is missing, or these credentials may only write.
        return bool(stored["ContentLength"] == file.stat().st_size)


def _make_client(options: dict[str, Any]) -> Any:
    try:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError
    except ImportError as error:
        raise InputError("Uploading the archive needs boto3, from the s3 extra: pip install boto3") from error
    timeouts = Config(connect_timeout=10, read_timeout=60, retries={"mode": "standard", "total_max_attempts": 3})
    try:
        return boto3.session.Session().client("s3", **{"config": timeouts, **options})
    except (BotoCoreError, TypeError, ValueError) as error:
        raise InputError(f"Cannot set up the archive's upload: {error}") from error
