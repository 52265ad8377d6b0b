"""Which shard owns a URL. Shards never ask each other, so the answer may not change between machines or releases."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from crawler.config.values import checked, choice, text
from crawler.content.urls import hash_key, host_of, parse_url, registered_domain
from crawler.errors import InputError

MAX_SHARDS = 4096
OTHER_TLDS = "*"
ARGUMENTS = ("shard", "shard_by", "shard_mode", "shard_tlds", "shard_dir")

_BUCKET_BITS = 64


def jump_hash(key: int, buckets: int) -> int:
    """Lamping and Veach's consistent hash: one bucket more takes an equal part from each, and nothing else moves."""
    bucket = following = 0
    while following < buckets:
        bucket = following
        key = (key * 2862933555777941757 + 1) % (1 << _BUCKET_BITS)
        following = ((bucket + 1) << 31) // ((key >> 33) + 1)
    return bucket


def tld_of(host: str) -> str:
    """Empty for an IP address."""
    label = host.rpartition(".")[2]
    return "" if label.isdigit() or host.startswith("[") else label


@dataclass(frozen=True, slots=True)
class Shard:
    """One of several crawls that divide the web between them, and the rule by which they do."""

    number: int  # from 1
    count: int
    by: str = "domain"
    mode: str = "firewall"
    tlds: Mapping[str, int] = field(default_factory=dict)
    folder: str = ""

    @classmethod
    def read(cls, arguments: Mapping[str, Any]) -> "Shard":
        """From the spider's arguments."""
        if "shard" not in arguments:
            raise InputError(f"-a {next(iter(arguments))} needs -a shard=NUMBER/COUNT, as in -a shard=3/8")
        number, count = checked("-a shard", arguments["shard"], _place)
        tlds = checked("-a shard_tlds", arguments.get("shard_tlds", ""), lambda value: _tlds(value, count))
        by = arguments.get("shard_by", "tld" if tlds else "domain")
        by = checked("-a shard_by", by, choice("domain", "tld", "url"))
        folder = checked("-a shard_dir", arguments.get("shard_dir"), text)
        mode = arguments.get("shard_mode", "exchange" if folder else "firewall")
        mode = checked("-a shard_mode", mode, choice("firewall", "crossover", "exchange"))
        if tlds and by != "tld":
            raise InputError(f"-a shard_tlds has no use with -a shard_by={by}")
        if folder and mode != "exchange":
            raise InputError(f"-a shard_dir has no use with -a shard_mode={mode}")
        return cls(number, count, by, mode, tlds, folder)

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def owner(self, url: str, host: str) -> int:
        if self.by == "url":
            # Not at the top: every command loads this module, and the detectors bring in numpy.
            from crawler.policy.waste import Detectors, judge_url

            # The built-in rules only: what one shard is told or has learned of a site, another may not have.
            key = judge_url(url, Detectors(url_limits=False)).key
        elif self.by == "tld":
            tld = tld_of(host)
            if placed := self.tlds.get(tld) or self.tlds.get(OTHER_TLDS):
                return placed
            key = hash_key(tld or host)
        else:
            key = hash_key(registered_domain(host))
        return jump_hash(key, self.count) + 1

    def owns(self, url: str) -> bool:
        return self.owner(url, host_of(url)) == self.number

    def rate_divisor(self, host: str) -> int:
        """How much longer this shard waits at a site, so that all who may visit it keep to its rate together."""
        if self.by == "url":
            return self.count
        is_own = self.owner("", host) == self.number
        if self.mode == "crossover" and self.count > 1:
            return 2 if is_own else 2 * (self.count - 1)
        return 1 if is_own else self.count


def shard_crawl_name(name: str, shard: object) -> str:
    """Each shard has a store of its own, which it keeps when the number of shards changes."""
    if shard is None:
        return name
    suffix = f"-shard{checked('-a shard', shard, _place)[0]}"
    return name.removesuffix(suffix) + suffix


def _place(value: Any) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", str(value))
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= MAX_SHARDS:
        raise ValueError(f"NUMBER/COUNT, such as 3/8, with NUMBER from 1 to COUNT and COUNT up to {MAX_SHARDS}")
    return int(found[1]), int(found[2])


def _tlds(value: Any, count: int) -> dict[str, int]:
    placed: dict[str, int] = {}
    for entry in filter(None, re.split(r"[,;\s]+", re.sub(r"\s*[=:]\s*", "=", text(value)))):
        found = re.fullmatch(r"\.?(\*|[^.=/*]+)=([0-9]{1,9})", entry)
        url = found and parse_url(f"http://a.{found[1]}/")
        if not (found and url and 1 <= int(found[2]) <= count):
            raise ValueError(f"top-level domains with their shards, from 1 to {count}, as in de=1,at=1,fr=2,*=2")
        if placed.setdefault(tld_of(host_of(url)), int(found[2])) != int(found[2]):
            raise ValueError(f"a list that gives {found[1]} to one shard only")
    return placed
