from collections import Counter

import pytest

from crawler.errors import InputError
from crawler.policy.shards import Shard, jump_hash, shard_crawl_name

HOSTS = [f"site{n}.example" for n in range(4000)]


def test_the_hash_never_changes():
    assert [jump_hash(key, buckets) for key, buckets in [(1, 1), (42, 57), (0xDEAD10CC, 666), (256, 1024)]] == [
        *(0, 43, 361, 520)
    ]
    assert [Shard(1, 8).owner("", host) for host in HOSTS[:8]] == [8, 4, 8, 3, 8, 8, 7, 4]


def test_parts_are_even_and_one_more_shard_takes_only_its_own():
    eight, nine = ([Shard(1, count).owner("", host) for host in HOSTS] for count in (8, 9))
    assert all(420 < size < 580 for size in Counter(eight).values()) and set(eight) == set(range(1, 9))
    assert all(after in (before, 9) for before, after in zip(eight, nine, strict=True))


def test_what_belongs_together_has_one_owner():
    def owners(by, *urls):
        return len({Shard(1, 4096, by).owner(url, url.split("/")[2]) for url in urls})

    assert owners("domain", "http://a.co.uk/", "https://www.a.co.uk/x") == 1
    assert owners("domain", "http://a.co.uk/", "http://b.co.uk/") == 2
    assert owners("tld", "http://a.co.uk/", "http://b.org.uk/") == 1
    assert owners("tld", "http://192.0.2.1/", "http://198.51.100.1/") == 2
    assert owners("url", "http://a.test/?a=1&b=2", "http://a.test/?b=2&utm_source=x&a=1") == 1
    assert owners("url", "http://a.test/1", "http://a.test/2") == 2


def test_top_level_domains_can_be_placed():
    shard = Shard.read({"shard": "1/3", "shard_tlds": ".DE=1, at:1; рф = 2,*=3"})
    hosts = ["a.de", "b.a.at", "a.xn--p1ai", "a.com", "192.0.2.1"]
    assert shard.by == "tld" and [shard.owner("", host) for host in hosts] == [1, 1, 2, 3, 3]


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize(("by", "mode"), [("url", "exchange"), ("url", "crossover"), ("domain", "crossover")])
def test_shards_that_share_a_site_keep_to_its_rate_together(by, mode, count):
    shares = [1 / Shard(number, count, by, mode).rate_divisor("a.test") for number in range(1, count + 1)]
    assert sum(shares) == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        *(({"shard": value}, "NUMBER/COUNT") for value in ("0/8", "9/8", "3", "", "a/b", "1/5000", "-1/2")),
        ({"shard_mode": "exchange"}, "needs -a shard="),
        ({"shard": "1/2", "shard_by": "host"}, "domain, tld or url"),
        ({"shard": "1/2", "shard_tlds": "de=3"}, "from 1 to 2"),
        ({"shard": "1/2", "shard_tlds": "co.uk=1"}, "top-level domains"),
        ({"shard": "1/2", "shard_tlds": "de=1,de=2"}, "one shard only"),
        ({"shard": "1/2", "shard_tlds": "de=1", "shard_by": "url"}, "no use"),
        ({"shard": "1/2", "shard_dir": "x", "shard_mode": "firewall"}, "no use"),
    ],
)
def test_bad_arguments(arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        Shard.read(arguments)


def test_each_shard_has_a_crawl_of_its_own():
    names = [shard_crawl_name(*each) for each in [("web", None), ("web", "3/8"), ("web-shard3", "3/9")]]
    assert names == ["web", "web-shard3", "web-shard3"]
