"""Local feed files that hold whole lines only, whoever else appends to them and whoever is killed."""

import codecs
import contextlib
import errno
import fcntl
import io
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Literal, cast

from scrapy import Spider
from scrapy.extensions.feedexport import FileFeedStorage

from crawler.feeds.claims import Claim, Claims

JSON_LINES_FORMATS = frozenset({"jsonlines", "jsonl", "jl"})
_BUFFER_BYTES = 256 * 1024
_SCAN_BYTES = 64 * 1024


class FeedLost(OSError):
    """Items that were taken for delivered are gone, so running again would not bring them back."""


class LocalFeedStorage(FileFeedStorage):
    """Opens JSON Lines and CSV feeds so that workers can share them, and syncs every feed when it closes."""

    def __init__(self, uri: str, *, feed_options: dict[str, Any] | None = None) -> None:
        super().__init__(uri, feed_options=feed_options)
        self._options = feed_options or {}
        self._own_claim: Claim | None = None

    def open(self, spider: Spider) -> IO[bytes]:
        path = Path(self.path)
        path.parent.mkdir(parents=True, exist_ok=True)
        claim = self._claim(path, spider)
        if not is_in_lines(self._options):
            return io.BufferedWriter(_WatchedFile(path, self.write_mode))
        newline = codecs.encode("a\n", self._options.get("encoding") or "utf-8")
        file = LineFile(
            path,
            overwrite=self.write_mode == "wb",
            repairs_tail=newline.endswith(b"a\n"),  # Not so in UTF-16.
            holds_json=self._options["format"] != "csv",
        )
        # It has been emptied, so others may add to it. The claim on a first batch stands for the later ones too.
        if claim and not self._options.get("batch_item_count"):
            claim.share()
        return cast("IO[bytes]", file)

    def store(self, file: IO[bytes]) -> None:
        try:
            with file:
                file.flush()
                sync_file(file)
        finally:
            if self._own_claim:
                self._own_claim.release()

    def _claim(self, path: Path, spider: Spider) -> Claim | None:
        """The run has claimed its feeds at the start, unless their names were not known then."""
        crawler = getattr(spider, "crawler", None)
        claim = Claims.of(crawler).get(path) if crawler else None
        if claim is None and is_regular(path):
            is_shared = is_in_lines(self._options) and self.write_mode != "wb"
            claim = self._own_claim = Claim(path, is_shared=is_shared)
        return claim


class _WatchedFile(io.FileIO):
    """A feed's file with one writer. It notices being cut, which its next write would hide."""

    def __init__(self, path: Path, mode: str) -> None:
        super().__init__(str(path), mode)
        self._is_regular = is_regular(path)
        self._end = 0
        self._was_cut = False

    @property
    def was_cut(self) -> bool:
        return self._was_cut or os.fstat(self.fileno()).st_size < self._end

    def write(self, data: Any) -> int:
        self._was_cut = self.was_cut
        written = super().write(data)
        self._end = self.tell() if self._is_regular else 0
        return written


class LineFile(io.BufferedIOBase):
    """A feed file that workers can share: it appends under a lock, and never splits one `write`."""

    def __init__(self, path: Path, *, overwrite: bool, repairs_tail: bool, holds_json: bool) -> None:
        self.name = str(path)
        self._pending = bytearray()
        self._holds_json = holds_json
        self._end = 0  # The file's size when it was last known to end in a whole line.
        self.was_cut = False  # by someone else, after this writer's lines had gone into it
        self.is_regular = is_regular(path)
        self._repairs_tail = repairs_tail and self.is_regular
        self._file = io.FileIO(path, "a+" if self.is_regular else "a")
        if self.is_regular:
            with self.locked():
                if overwrite:
                    self._file.truncate(0)
                self._repair_tail()

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self.is_regular  # With `tell`, this keeps a text wrapper from writing a second byte order mark.

    def tell(self) -> int:
        return self._size() + len(self._pending)

    def fileno(self) -> int:
        return self._file.fileno()

    def write(self, data: Any) -> int:
        if self.closed:
            raise ValueError("write to a closed feed")
        self._pending += data
        if len(self._pending) >= _BUFFER_BYTES:
            self.flush()
        return len(data)

    def flush(self) -> None:
        if self.is_regular and self._size() < self._end:
            self.was_cut = True
        if not self._pending:
            return
        data, self._pending = memoryview(self._pending), bytearray()
        with self.locked():
            self._repair_tail()
            start = self._size()
            try:
                written = 0
                while written < len(data):
                    written += os.write(self.fileno(), data[written:])
            except OSError as error:
                if self.is_regular:
                    with contextlib.suppress(OSError):
                        self._file.truncate(start)
                error.filename = self.name
                raise
            self._end = start + written

    def close(self) -> None:
        try:
            super().close()
        finally:
            if hasattr(self, "_file"):  # The finalizer also comes here if opening failed.
                self._file.close()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with contextlib.suppress(OSError):  # Some devices and file systems have no locks.
            fcntl.flock(self._file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                fcntl.flock(self._file, fcntl.LOCK_UN)

    def _size(self) -> int:
        return os.fstat(self.fileno()).st_size

    def _repair_tail(self) -> None:
        """Live writers finish their lines before they unlock, so an unfinished line is a dead writer's."""
        size = self._size()
        if not self._repairs_tail or size in (0, self._end) or os.pread(self.fileno(), 1, size - 1) == b"\n":
            return
        start = self._last_line_start(size)
        if self._holds_json and _is_torn(os.pread(self.fileno(), size - start, start)):
            self._file.truncate(start)
        else:
            self._file.write(b"\n")

    def _last_line_start(self, end: int) -> int:
        while end:
            start = max(0, end - _SCAN_BYTES)
            newline = os.pread(self.fileno(), end - start, start).rfind(b"\n")
            if newline >= 0:
                return start + newline + 1
            end = start
        return 0


def is_in_lines(options: dict[str, Any]) -> bool:
    """Whether a feed with these options is a run of lines, to which several writers can add."""
    return options.get("format") in {*JSON_LINES_FORMATS, "csv"} and not options.get("postprocessing")


def fate_of(file: IO[bytes], path: Path) -> Literal["deleted", "replaced", "emptied", "moved"] | None:
    """What someone else has done to a feed that is open, and was flushed just now."""
    status = os.fstat(file.fileno())
    if not (stat.S_ISREG(status.st_mode) and is_regular(path)):
        return None
    if getattr(getattr(file, "raw", file), "was_cut", False):
        return "emptied"
    try:
        if os.path.samestat(status, path.stat()):
            return None
    except FileNotFoundError:
        return "moved" if status.st_nlink else "deleted"
    return "moved" if status.st_nlink else "replaced"


def is_regular(path: Path) -> bool:
    """Whether it is an ordinary file, or will be one."""
    # /dev/stdout can lead to a regular file, but that one is the shell's.
    is_stream = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return not is_stream and (path.is_file() or not path.exists())


def _is_torn(line: bytes) -> bool:
    if not line.startswith((b"{", b"\0")):
        return False  # No item began like this, so it is not ours to cut.
    try:
        json.loads(line.decode("latin-1"))  # Only the structure matters, whatever the feed's encoding.
    except (ValueError, RecursionError):
        return True
    return False


def sync_file(file: IO[bytes]) -> None:
    """Write a file through to its disk, if it has one. Another thread may be closing it."""
    try:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            os.fsync(file.fileno())
    except ValueError:
        return
    except OSError as error:
        if error.errno not in (errno.EBADF, errno.EINVAL):
            raise
