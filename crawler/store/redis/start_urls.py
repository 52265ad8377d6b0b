"""The key of start URLs that scrapy-redis's users push to, read in the order that they expect."""

from collections.abc import Sequence
from typing import Any, Literal

from crawler.errors import CrawlError, InputError, StoreUnavailable
from crawler.store.redis.calls import Call, Caller, command, script
from crawler.store.redis.failures import Client
from crawler.store.redis.plan import chunks

_ADVICE = {
    "list": "turn off REDIS_START_URLS_AS_SET and REDIS_START_URLS_AS_ZSET",
    "set": "set REDIS_START_URLS_AS_SET to True",
    "zset": "set REDIS_START_URLS_AS_ZSET to True and leave REDIS_START_URLS_AS_SET off",
}


class StartUrls:
    def __init__(self, client: Client, key: str, kind: Literal["list", "set", "zset"]) -> None:
        self._caller, self._key, self._kind = Caller(client), key, kind

    def peek(self, count: int) -> list[bytes]:
        """The next entries. They stay in Redis until they are removed, so a crash in between loses none."""
        if count <= 0:
            return []
        if self._kind == "set":
            return self._entries(command("SRANDMEMBER", self._key, count))
        return self._entries(command("LRANGE" if self._kind == "list" else "ZREVRANGE", self._key, 0, count - 1))

    def remove(self, entries: Sequence[bytes]) -> None:
        """Remove these and no others, even if another worker has peeked and removed them too."""
        for part in chunks(entries):
            if self._kind == "list":
                self._run(script("remove_seeds", self._key, *part))
            else:
                self._run(command("SREM" if self._kind == "set" else "ZREM", self._key, *part))

    def pop(self, count: int) -> list[bytes]:
        """Take entries that no other worker gets."""
        if count <= 0:
            return []
        return self._entries(script("pop_seeds", self._key, self._kind, count))

    def _entries(self, call: Call) -> list[bytes]:
        return list(self._run(call) or ())

    def _run(self, call: Call) -> Any:
        try:
            return self._caller.one(call)
        except StoreUnavailable:
            raise
        except CrawlError:
            found = self._caller.one(command("TYPE", self._key)).decode()
            if found in (self._kind, "none"):
                raise
            advice = _ADVICE.get(found, "name another key in REDIS_START_URLS_KEY")
            raise InputError(f"The Redis key {self._key!r} is a {found}, not a {self._kind}: {advice}") from None
