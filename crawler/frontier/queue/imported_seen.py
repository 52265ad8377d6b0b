"""The requests that scrapy-redis had seen before the crawl moved here.

It kept fingerprints, which cannot be turned into URL keys. So each worker holds them in memory, and asks no store.
"""

import json
from bisect import bisect_left
from collections.abc import Mapping
from hashlib import sha1
from typing import Self

from scrapy import Request
from w3lib.url import canonicalize_url

from crawler.store.base import Store

IMPORTED_SEEN = "imported_seen"  # the name of a log, and in the store's meta the sign that there is one
# Of each fingerprint. Among a hundred million, a new request matches by chance once in 10^11 times.
PREFIX_BYTES = 8

_ENTRIES_PER_READ = 64


def old_fingerprints(method: str, url: str, body: bytes) -> tuple[bytes, bytes]:
    """As scrapy-redis makes them now, and as it did when it used Scrapy's `request_fingerprint`."""
    url = canonicalize_url(url)
    current = json.dumps({"body": body.hex(), "method": method, "url": url}).encode()
    earlier = method.encode() + url.encode() + body
    return sha1(current).digest()[:PREFIX_BYTES], sha1(earlier).digest()[:PREFIX_BYTES]


class ImportedSeen:
    """A set of fingerprints that never changes, in one sorted array."""

    def __init__(self, prefixes: bytearray) -> None:
        """Takes the bytes over, and sorts them in place."""
        import numpy as np

        np.frombuffer(prefixes, np.uint64).sort()
        self._sorted = memoryview(prefixes).cast("Q")

    @classmethod
    def load(cls, store: Store, meta: Mapping[str, str]) -> Self | None:
        """Blocks. None for a crawl that has imported nothing."""
        if IMPORTED_SEEN not in meta:
            return None
        prefixes, start = bytearray(), 0
        while entries := store.read_log(IMPORTED_SEEN, start, _ENTRIES_PER_READ):
            prefixes += b"".join(entries)
            start += len(entries)
        return cls(prefixes) if prefixes else None

    def __contains__(self, prefix: bytes) -> bool:
        number = memoryview(prefix).cast("Q")[0]
        place = bisect_left(self._sorted, number)
        return place < len(self._sorted) and self._sorted[place] == number

    def has(self, request: Request) -> bool:
        """Whether scrapy-redis would have dropped it as a duplicate."""
        if request.dont_filter:
            return False
        try:
            return any(each in self for each in old_fingerprints(request.method, request.url, request.body))
        except ValueError:  # a URL that it could not have fingerprinted either
            return False
