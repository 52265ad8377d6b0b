"""Finds the latest version of every page in some archives. The list is kept on disk, so memory stays bounded."""

import math
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from crawler.archive.capture import Capture
from crawler.archive.reader import archive_files, read_capture, salvage_captures
from crawler.archive.spans import Spans, ended_crawls, extend_span

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE latest (page TEXT PRIMARY KEY, ms INTEGER, crawl TEXT, has_item, file, offset) WITHOUT ROWID;
    CREATE TABLE ended (crawl TEXT PRIMARY KEY);
"""
_KEEP_LATEST = """
    INSERT INTO latest VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (page) DO UPDATE
    SET (ms, crawl, has_item, file, offset)
        = (excluded.ms, excluded.crawl, excluded.has_item, excluded.file, excluded.offset)
    WHERE excluded.ms >= ms
"""


def has_item(capture: Capture) -> bool:
    return "id" in capture.facts and not capture.facts.get("dropped")


class Catalogue:
    """Lists where the latest capture of each page is, for an export.

    Times are in whole milliseconds since the epoch, as exact as an item's `fetched_at`.
    """

    def __init__(self, folders: Sequence[Path], report: Callable[[str], None], as_of_ms: float = math.inf) -> None:
        self._files: list[Path] = []
        self._files_of_copies: set[str] = set()
        self._db = sqlite3.connect("")  # a temporary file
        self._db.executescript(_SCHEMA)
        spans: list[Spans] = [{} for _ in folders]
        for folder, its_spans in zip(folders, spans, strict=True):
            for path in archive_files(folder):
                self._files.append(path)
                self._db.executemany(_KEEP_LATEST, self._versions(path, its_spans, as_of_ms, report))
        self._db.executemany("INSERT INTO ended VALUES (?)", [(crawl,) for crawl in ended_crawls(spans)])

    def _versions(
        self, path: Path, spans: Spans, as_of_ms: float, report: Callable[[str], None]
    ) -> Iterator[tuple[str, int, str, bool, int, int]]:
        for capture, offset, _ in salvage_captures(path, 0, report):
            facts, ms = capture.facts, int(capture.fetched_at * 1000)
            if ms <= as_of_ms:
                extend_span(spans, capture)
                if capture.same_as:
                    self._files_of_copies.add(capture.same_as.file)
                if "replaces" in facts:
                    yield facts["replaces"], ms, facts.get("crawl", ""), has_item(capture), len(self._files) - 1, offset

    def captures(self, since_ms: float = -math.inf) -> Iterator[Capture]:
        """Those that were fetched after a time, oldest first."""
        query = "SELECT file, offset FROM latest WHERE has_item AND ms > ? AND crawl NOT IN ended ORDER BY ms"
        for file, offset in self._db.execute(query, (since_ms,)):
            yield read_capture(self._files[file], offset)

    def count_abandoned(self) -> int:
        """The pages that only a crawl which was started over has fetched."""
        return int(self._db.execute("SELECT count(*) FROM latest WHERE has_item AND crawl IN ended").fetchone()[0])

    def missing_files(self) -> list[str]:
        """Those that hold the full copy of an unchanged page, and are in none of the folders."""
        return sorted(self._files_of_copies.difference(path.name for path in self._files))

    def close(self) -> None:
        self._db.close()
