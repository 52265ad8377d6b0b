"""Copies scrapy-redis's queue and seen set into a crawl."""

import contextlib
import re
from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha1
from itertools import islice
from typing import Any

from scrapy import Request, Spider
from scrapy.settings import BaseSettings
from scrapy.utils.python import to_bytes

from crawler.config import Config
from crawler.content.urls import hash_key, host_of, parse_url, split_credentials
from crawler.errors import CrawlError, InputError
from crawler.frontier.queue.imported_seen import IMPORTED_SEEN, PREFIX_BYTES, ImportedSeen, old_fingerprints
from crawler.frontier.queue.requests import Unreadable, Unstorable, dump_request
from crawler.frontier.state.control import FINISHED, Control
from crawler.model import PRIORITY_STEP, Details, Kind, Link, Status, pack, shorten
from crawler.operate.migration.old_requests import build_request, decode_entry
from crawler.policy.waste import detectors_of, judge_url
from crawler.store.batch import Batch
from crawler.store.redis import RedisStore

_SHA1 = re.compile(rb"[0-9a-f]{40}")
_PREFIXES_PER_ENTRY = 8_192
_MAX_NAMED = 20
_MAX_SAMPLES = 100
_MAX_DEPTH = 65_535
_SCORE_STEP = 1e-9


@dataclass(slots=True)
class Imported:
    """What `scrapy import_redis` reports."""

    fingerprints: int = 0
    new_fingerprints: int = 0
    requests: int = 0
    new_requests: int = 0
    causes: Counter[str] = field(default_factory=Counter)  # of the requests that were left
    named: list[str] = field(default_factory=list)  # the first of them
    other_fingerprints: int = 0  # members of the seen set that are no SHA-1
    may_not_match: bool = False  # no pending request was found in the seen set
    was_changing: bool = False


class Importer:
    """One import. It may be stopped at any point and repeated, since the same entry always gets the same key."""

    def __init__(self, store: RedisStore, config: Config, settings: BaseSettings, spider: Spider) -> None:
        self._store, self._config, self._spider = store, config, spider
        seen_key = settings.get("SCHEDULER_DUPEFILTER_KEY") or "%(spider)s:dupefilter"
        queue_key = settings.get("SCHEDULER_QUEUE_KEY") or "%(spider)s:requests"
        self.old = store.old_keys(*(key.replace("%(spider)s", spider.name) for key in (seen_key, queue_key)))
        self._newest_first = bool(re.search("Lifo|Stack", str(settings["SCHEDULER_QUEUE_CLASS"])))
        self._result = Imported()
        self._keys: set[int] = set()
        self._repeats: Counter[bytes] = Counter()
        self._unfetched: set[bytes] = set()  # the fingerprints of the requests that were left
        self._samples: set[bytes] = set()  # and of some that were not

    def run(self) -> Imported:
        store, old, result = self._store, self.old, self._result
        if not old.exist:
            raise InputError(
                f"Redis at {store.place} has neither {old.seen_key!r} nor {old.queue_key!r}. "
                "scrapy-redis keeps them after a run only with SCHEDULER_PERSIST = True."
            )
        # A worker reads the fingerprints only as it joins, and this makes it wait.
        with store.exclusive():
            if store.workers():
                raise CrawlError(
                    f"The crawl {self._config.crawl_name!r} has a worker. Stop it first; "
                    f"a killed one counts for {self._config.frontier_lease_seconds:g} s more."
                )
            sizes, queued = old.sizes(), store.totals().counts[Status.QUEUED]
            store.set_meta({IMPORTED_SEEN: "scrapy-redis", FINISHED: None})
            # In this order, so that an interruption leaves no request seen that is not yet queued.
            self._copy_requests()
            self._copy_fingerprints()
            result.new_requests = store.totals().counts[Status.QUEUED] - queued
            result.was_changing = old.sizes() != sizes
        return result

    def _copy_requests(self) -> None:
        strategy, place = Control.load(self._store).strategy, 0
        for entries in self.old.requests(newest_first=self._newest_first):
            batch = Batch(sites_by_size=strategy.sites_by_size)
            for entry in entries:
                values: dict[str, Any] = {}
                place += 1
                try:
                    values = decode_entry(entry)
                    host, link = self._link(entry, build_request(values, self._spider))
                except (Unreadable, Unstorable) as error:
                    self._leave(place, values, f"it holds {error}" if isinstance(error, Unstorable) else str(error))
                    continue
                link.score += strategy.seed_score - place * _SCORE_STEP
                batch.links.setdefault(host, []).append(link)
                self._result.requests += 1
            self._store.sync(batch)

    def _link(self, entry: bytes, request: Request) -> tuple[str, Link]:
        url = parse_url(request.url)
        if url is None:
            raise Unreadable("its URL is not http or https")
        host, meta = host_of(url), request.meta
        location = shorten(request.url if request.url.startswith(url[: url.index("/", 8)]) else url, host)
        details = Details(location, Kind.REQUEST, priority=request.priority)
        details.request = dump_request(request, self._spider)
        details.referrer = (request.headers.get(b"Referer") or b"").decode("latin-1")
        if request.dont_filter and type(meta.get("retry_times")) is int:
            details.attempts = max(0, meta["retry_times"])
        if not request.dont_filter and len(self._samples) < _MAX_SAMPLES:
            self._samples.update(_fingerprints_of({"method": request.method, "url": request.url, "body": request.body}))
        key = judge_url(url, detectors_of(self._config.sites.of(host))).key
        # scrapy-redis has let each entry pass, so two with one URL key are still two requests.
        if request.dont_filter or request.method != "GET" or request.body or key in self._keys:
            digest = sha1(entry).digest()
            key, details.judged = hash_key(f"imported {self._repeats[digest]} {digest.hex()}"), False
            self._repeats[digest] += 1
        else:
            self._keys.add(key)
        depth = meta.get("depth")
        depth = min(depth, _MAX_DEPTH) if isinstance(depth, int) and depth > 0 else 0
        return host, Link(key, pack(details), depth, score=request.priority * PRIORITY_STEP)

    def _leave(self, place: int, values: dict[str, Any], cause: str) -> None:
        self._result.causes[cause] += 1
        if len(self._result.named) < _MAX_NAMED:
            url = parse_url(values.get("url", ""))
            self._result.named.append(split_credentials(url)[0] if url else f"entry {place:,} of the queue")
        self._unfetched.update(_fingerprints_of(values))

    def _copy_fingerprints(self) -> None:
        result, members = self._result, self.old.fingerprints()
        known = ImportedSeen.load(self._store, self._store.meta()) or ()
        matched = False
        while chunk := list(islice(members, _PREFIXES_PER_ENTRY)):
            prefixes = [bytes.fromhex(each.decode())[:PREFIX_BYTES] for each in chunk if _SHA1.fullmatch(each)]
            result.other_fingerprints += len(chunk) - len(prefixes)
            matched = matched or not self._samples.isdisjoint(prefixes)
            prefixes = [each for each in prefixes if each not in self._unfetched]
            result.fingerprints += len(prefixes)
            if new := [each for each in prefixes if each not in known]:
                self._store.sync(Batch(appends={IMPORTED_SEEN: [b"".join(new)]}))
                result.new_fingerprints += len(new)
        result.may_not_match = bool(self._samples and result.fingerprints) and not matched


def _fingerprints_of(values: dict[str, Any]) -> tuple[bytes, ...]:
    with contextlib.suppress(KeyError, TypeError, ValueError, AttributeError):
        return old_fingerprints(values.get("method", "GET"), values["url"], to_bytes(values.get("body") or b""))
    return ()
