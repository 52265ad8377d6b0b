"""What the crawler needs of the SQLite library that Python was built with, and what that library's errors mean."""

import sqlite3
from contextlib import closing

from crawler.errors import CrawlError

_PROBES = {"JSON": "SELECT value FROM json_each('[]')", "FTS5": "CREATE VIRTUAL TABLE probe USING fts5 (text)"}
_DAMAGE_NAMES = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
# Damage that leaves the pages well formed has no error code of its own.
_DAMAGE_TEXTS = ("Could not decode to UTF-8", "unsupported file format")


def need_sqlite(purpose: str, version: tuple[int, int], extension: str = "") -> None:
    found = f"this Python has SQLite {sqlite3.sqlite_version}"
    advice = "upgrade the system's SQLite, or use a Python that brings its own"
    if sqlite3.sqlite_version_info < version:
        raise CrawlError(f"{purpose} needs SQLite {version[0]}.{version[1]} or later, and {found}: {advice}")
    if extension:
        try:
            with closing(sqlite3.connect(":memory:")) as db:
                db.execute(_PROBES[extension])
        except sqlite3.OperationalError:
            raise CrawlError(f"{purpose} needs SQLite with {extension}, and {found} without it: {advice}") from None


def is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(_DAMAGE_NAMES) or str(error).startswith(_DAMAGE_TEXTS)
