"""Chooses a crawl's store."""

from pathlib import Path

from scrapy.settings import BaseSettings

from crawler.config import Config
from crawler.store.base import Store
from crawler.store.sqlite import SqliteStore

_SWITCHOVER_SECONDS = 10.0  # how long a command, or a worker that is starting, waits for the new primary


def sqlite_path(config: Config) -> Path:
    return config.folder / "frontier.sqlite"


def open_store(config: Config, settings: BaseSettings) -> Store:
    if not config.uses_redis:
        return SqliteStore(sqlite_path(config))
    from crawler.store.redis import RedisStore
    from crawler.store.redis.connection import connect

    return RedisStore(connect(settings), config.crawl_name, _SWITCHOVER_SECONDS)
