"""Short ways to drive a store. No test sleeps: a lease of no length has expired by the next call."""

from scrapy.settings import BaseSettings

from crawler.model import Link, Status
from crawler.store.batch import Batch, Heartbeat, SiteWrite
from crawler.store.redis import RedisStore, connect

HOST = "a.test"
LONG = 10_000.0


def redis_client(server, **settings):
    return connect(BaseSettings({"REDIS_URL": server.url, **settings}))


def redis_store(server, name="web", **settings):
    return RedisStore(redis_client(server, **settings), name)


def link(key, **fields):
    return Link(key, fields.pop("details", b"url %d" % key), **fields)


def sync(store, worker="w", *, seeding=False, lease_seconds=LONG, **fields):
    return store.sync(Batch(Heartbeat(worker, seeding), lease_seconds, **fields))


def add(store, *links, host=HOST):
    return store.sync(Batch(links={host: list(links)}))


def hold(store, host=HOST, **fields):
    [lease] = sync(store, claim_hosts=[host], **fields).leases
    return lease


def write(store, lease, batch=None, **fields):
    return sync(store, sites=[SiteWrite(lease.host, lease.token, **fields)], **(batch or {}))


def visit(store, *acks, host=HOST, **fields):
    return write(store, hold(store, host), acks=list(acks), release=True, **fields)


def claimed(store, count=100, **fields):
    return [lease.host for lease in sync(store, claim=count, **fields).leases]


def keys(records):
    return [record.key for record in records]


def counts(**by_name):
    return {status: by_name.get(status.name.lower(), 0) for status in Status}
