"""The store for workers on any number of machines: Redis or Redis Cluster, one Lua script per transition."""

from crawler.store.redis.connection import connect
from crawler.store.redis.start_urls import StartUrls
from crawler.store.redis.store import RedisStore

__all__ = ["RedisStore", "StartUrls", "connect"]
