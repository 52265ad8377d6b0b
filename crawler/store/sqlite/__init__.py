"""The store for the workers of one machine: a SQLite file in WAL mode, one transaction per batch."""

from crawler.store.sqlite.store import SqliteStore

__all__ = ["SqliteStore"]
