"""What scrapy-redis's users rely on."""

import json
from collections import Counter
from contextlib import closing

from tests.support.fleet import POLITE, Chains
from tests.support.project import run_spider, start_spider
from tests.support.stores import redis_store
from tests.support.web import Answer, page, tree


def test_web_takes_start_urls_before_it_exits_and_while_it_is_busy(web, cli, server):
    site, chains = web.site(lambda visit: page(visit.target) if len(visit.path) == 2 else None), Chains(web, 1)
    bad = [b"\xff", "{", "[]", "{}", '{"url": 1}', "ftp://a.test/", json.dumps({"url": site.url("/x"), "meta": 1})]
    good = [
        json.dumps({"url": site.url("/j"), "q": 1}),
        json.dumps({"url": site.url("/m"), "meta": {"download_timeout": 9}}),
        json.dumps({"url": site.url("/p"), "method": "post", "q": "pen"}),
    ]
    server.client.rpush("web:start_urls", *bad, *good, *chains.seeds)
    run = cli.start_crawl(**POLITE)
    run.until(lambda: len(run.items) >= 5 and len(site.fetched) == 3)

    server.client.zadd("web:start_urls", {site.url(f"/{n}"): n for n in range(6)})
    run.until(lambda: len(site.fetched) == 9 and not server.client.exists("web:start_urls"))
    server.client.sadd("web:start_urls", site.url("/5"))
    run.until(lambda: len(site.fetched) == 10)
    chains.end()
    run.wait()

    assert sorted(site.fetched[:3]) == ["/j?q=1", "/m", "/p"]
    assert site.fetched[3:] == ["/5", "/4", "/3", "/2", "/1", "/0", "/5"]
    assert [visit.body for visit in site.visits if visit.method == "POST"] == [b"q=pen"]
    assert {site.url(target) for target in site.fetched} <= run.pages.keys()
    assert run.stderr.count("Skipping the entry") == len(bad) and "Traceback" not in run.stderr
    assert not server.client.exists("web:start_urls")


def test_redis_spiders_wait_for_seeds_and_the_event_loop_never_waits_on_a_store(web, cli, server):
    def answer(visit):
        if visit.path == "/99" and not killed:
            killed.append(server.kill())  # so that the pipeline meets the outage
        return Answer(page(visit.path))

    site, killed, ticks = web.site(answer), [], cli.folder / "ticks"
    values = {"home": site.url(), "REDIS_PARAMS": {"socket_timeout": 600}}
    runs = [start_spider(cli, "orders", **values) for _ in range(2)]
    with closing(redis_store(server, "orders")) as store:
        runs[0].until(lambda: len(store.workers()) == 2 and ticks.exists())

    server.freeze()
    enough = ticks.stat().st_size + 100
    runs[0].until(lambda: ticks.stat().st_size >= enough)
    server.thaw()

    server.client.rpush("their:orders", *range(20), "not a number", 0)
    runs[0].until(lambda: server.client.llen("orders:items") == 21)
    server.client.rpush("their:orders", 99)
    runs[0].until(lambda: all("No request starts" in run.stderr for run in runs))
    server.start()
    runs[0].until(lambda: server.client.llen("orders:items") >= 22)

    assert [run.process.poll() for run in runs] == [None, None]
    assert Counter(site.fetched) == {f"/{n}": 1 for n in (*range(20), 99)} | {"/0": 2}
    log = "".join(run.interrupt().stderr for run in runs)
    assert log.count("Skipping the entry 'not a number'") == 1 and "Traceback" not in log


def test_an_item_that_the_pipeline_could_not_push_is_scraped_again(web, cli, server):
    def answer(visit):
        if visit.path == "/1" and site.fetched == ["/1"]:
            server.client.config_set("maxmemory", 1)
        return page(visit.path)

    site = web.site(answer)
    server.client.rpush("their:orders", 1)
    first = start_spider(cli, "orders", home=site.url(), FRONTIER_LEASE_SECONDS=1)
    first.until(lambda: "maxmemory" in first.stderr).interrupt()
    assert "Stopped without reaching the store" in first.stderr and "Traceback" not in first.stderr
    server.client.config_set("maxmemory", 0)
    start_spider(cli, "orders", home=site.url()).until(lambda: server.client.llen("orders:items"))
    assert site.fetched == ["/1", "/1"]


def test_a_redis_crawl_spider_remembers_what_it_has_seen_until_it_is_flushed(web, cli, server):
    site = web.site(tree(5))

    def pages_after_a_push(**settings):
        server.client.lpush("seeds:followers", json.dumps({"url": site.url("/0")}))
        own = {"REDIS_START_URLS_KEY": "seeds:%(name)s", "MAX_IDLE_TIME_BEFORE_CLOSE": 1}
        return len(run_spider(cli, "followers", **own, **settings).items)

    assert [pages_after_a_push(), pages_after_a_push(), pages_after_a_push(SCHEDULER_FLUSH_ON_START=True)] == [4, 0, 4]
    assert server.client.llen("followers:items") == 8


def test_any_spider_takes_start_urls_and_a_joining_worker_flushes_nothing(web, cli, server):
    chains, pushed = Chains(web, 1), web.site(tree(4))
    values = {"home": chains.seeds[0], "SCHEDULER_FLUSH_ON_START": True, **POLITE}
    first = start_spider(cli, "members", **values)
    first.until(lambda: first.items)
    second = start_spider(cli, "members", **values)
    second.until(lambda: "SCHEDULER_FLUSH_ON_START is ignored" in second.stderr)
    server.client.rpush("members:start_urls", pushed.url("/0"))
    first.until(lambda: pushed.fetched)
    chains.end()
    first.wait(), second.wait()
    assert sorted(pushed.fetched) == ["/0", "/1", "/2", "/3"]
    assert chains.sites[0].fetched.count("/0") == 1
