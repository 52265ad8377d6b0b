"""Adds seeds to a crawl from outside, whether or not it runs or exists."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import msgspec

from crawler.config import Config
from crawler.content.urls import split_credentials
from crawler.errors import InputError
from crawler.frontier.queue.seeding import seed_batch
from crawler.frontier.state.control import BLOCK, EPOCH, FINISHED, SCOPE, Control, named
from crawler.model import Status
from crawler.policy.scope import ScopeOptions
from crawler.store.base import Store
from crawler.store.batch import Batch

# Large enough to share the cost per site, and small enough that workers do not wait long for the store.
_SEEDS_PER_BATCH = 20_000
_MAX_LOOKED_UP = 1_000


@dataclass(slots=True)
class Seeded:
    """The counts that `scrapy seed` reports after adding seeds."""

    seeds: int = 0
    visited: int = 0  # left as they are; counted only in a short list
    blocked: int = 0
    with_password: int = 0


def add_seeds(
    store: Store, config: Config, urls: Iterable[str], seeded: Seeded, *, force: bool, scope: str | None
) -> None:
    """Counts in `seeded`, which so tells how far it came if it fails."""
    control, remaining = _begin(store, scope), iter(urls)
    has_blocks = bool(named(control.meta, BLOCK))
    while chunk := list(islice(remaining, _SEEDS_PER_BATCH)):
        batch = seed_batch(chunk, config, control, force=force)
        seeded.with_password += sum(split_credentials(url)[1] is not None for url in chunk if "@" in url)
        if has_blocks:
            seeded.blocked += sum(control.blocks(split_credentials(url)[0]) is not None for url in chunk)
        if seeded.seeds + len(chunk) <= _MAX_LOOKED_UP and not force:
            seeded.visited = _count_visited(store, batch)
        store.sync(batch)
        seeded.seeds += len(chunk)


def _begin(store: Store, scope: str | None) -> Control:
    with store.exclusive():
        meta = store.meta()
        options = msgspec.json.decode(meta.get(SCOPE, "{}"), type=ScopeOptions)
        if scope and SCOPE in meta and scope != options.mode:
            raise InputError(f"The crawl has scope={options.mode}; `scrapy crawl web -a scope={scope}` changes that")
        stored = meta.get(SCOPE) or msgspec.json.encode(ScopeOptions(scope or options.mode)).decode()
        store.set_meta({EPOCH: meta.get(EPOCH) or secrets.token_hex(8), SCOPE: stored, FINISHED: None})
        return Control.load(store)


def _count_visited(store: Store, batch: Batch) -> int:
    records = (store.lookup(host, link.key) for host, links in batch.links.items() for link in links)
    return sum(record.status in (Status.FETCHED, Status.FAILED, Status.SKIPPED) for record in records if record)
