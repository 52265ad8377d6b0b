import asyncio

import pytest
from scrapy.exceptions import CannotResolveHostError

from crawler.net import dns
from crawler.net.dns import Resolver

SITE = {"site.test": ["127.0.0.2", "::1"]}


async def start(lab, records, **options):
    server = await lab.name_server(records)
    server.now = 0
    resolver = Resolver([server.address], clock=lambda: server.now, **options)
    lab.callback(resolver.close)
    return server, resolver


async def test_an_answer_is_kept_for_its_ttl(lab):
    server, resolver = await start(lab, SITE)
    assert resolver.cached("site.test") is None
    assert await resolver.resolve("Site.test.") == ["127.0.0.2", "::1"]
    server.now = 59
    assert resolver.cached("site.test") == ["127.0.0.2", "::1"]
    server.now = 61
    assert resolver.cached("site.test") is None


@pytest.mark.parametrize(("records", "kept", "forgotten"), [({}, 29, 31), ({"site.test": None}, 0.1, 0.9)])
async def test_failures_are_kept_by_their_kind(lab, records, kept, forgotten):
    server, resolver = await start(lab, records)
    for server.now in (0, kept):
        with pytest.raises(CannotResolveHostError):
            await resolver.resolve("site.test")
        server.records = SITE
    server.now = forgotten
    assert await resolver.resolve("site.test")


async def test_askers_share_a_lookup_that_outlives_any_of_them(lab):
    server, resolver = await start(lab, SITE, first_timeout_seconds=30)
    resolver.prefetch("site.test")
    askers = [asyncio.create_task(resolver.resolve("site.test")) for _ in range(9)]
    await asyncio.sleep(0)
    askers.pop(0).cancel()
    assert await asyncio.gather(*askers) == [SITE["site.test"]] * 8
    assert server.questions == ["site.test"]


async def test_a_slow_server_is_asked_many_names_at_once_and_the_cache_is_bounded(lab, monkeypatch):
    monkeypatch.setattr(dns, "LOOKUPS_PER_CHANNEL", 40)
    records = {f"s{n}.test": [f"127.0.1.{n}"] for n in range(100)}
    server, resolver = await start(lab, records, max_names=10)
    server.hold_until = len(records)
    assert await asyncio.gather(*map(resolver.resolve, records)) == list(records.values())
    assert sum(resolver.cached(name) is not None for name in records) == 10


async def test_a_lost_query_is_sent_again(lab):
    server, resolver = await start(lab, SITE, first_timeout_seconds=0.25)
    server.ignore_next = 2
    assert await resolver.resolve("site.test")
    assert len(server.questions) > 1


async def test_literals_and_the_hosts_file_need_no_server(lab, tmp_path):
    hosts = tmp_path / "hosts"
    server, resolver = await start(lab, {}, hosts_path=hosts)
    hosts.write_text("# note\n127.0.0.7 a.test B.test # c.test\nnonsense b.test\n::1\tb.test\n")
    assert await resolver.resolve("b.test") == ["127.0.0.7", "::1"]
    assert resolver.cached("c.test") is None
    assert [resolver.cached(host) for host in ("[::1]", "127.0.0.9", "0x7f.1")] == [
        ["::1"],
        ["127.0.0.9"],
        ["127.0.0.1"],
    ]
    assert not server.questions


@pytest.mark.parametrize("name", ["", "a..b", "a" * 300, "a\0b", "é" * 99, "a b", "[x]", "a.onion"])
async def test_a_malformed_name_does_not_resolve(lab, name):
    _, resolver = await start(lab, {})
    with pytest.raises(CannotResolveHostError):
        await resolver.resolve(name)
