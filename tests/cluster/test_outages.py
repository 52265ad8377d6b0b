"""A Redis that is down, full, emptied or set up badly."""

import time

import pytest

from tests.support.fleet import POLITE, Chains
from tests.support.redis import RedisServer
from tests.support.web import tree

PAUSED, BACK = "No request starts until the store is back", "The store is back"


def test_a_crawl_waits_for_a_redis_that_is_down_or_full(web, cli, server):
    chains = Chains(web, 4)
    run = cli.start_crawl(*chains.seeds, **POLITE)
    faults = [
        (server.kill, server.start, "cannot be reached"),
        (lambda: server.client.config_set("maxmemory", 1), lambda: server.client.config_set("maxmemory", 0), "maxmem"),
    ]
    for number, (begin, end, cause) in enumerate(faults, 1):
        enough = len(run.items) + 12
        run.until(lambda enough=enough: len(run.items) >= enough)
        begin()
        run.until(lambda number=number: run.stderr.count(PAUSED) == number)
        assert cause in run.stderr.splitlines()[-1]
        before = chains.visits
        time.sleep(2.5 if number == 1 else 0.5)  # the first outage outlasts the leases
        assert chains.visits <= before + len(chains.sites)  # those that were on their way
        end()
        run.until(lambda number=number: run.stderr.count(BACK) == number)
    chains.end()
    chains.check(run.wait())
    assert "Traceback" not in run.stderr


def test_a_failover_to_a_replica_that_lags_loses_no_page(web, cli):
    chains = Chains(web, 3)
    with RedisServer() as server:
        run = cli.start_crawl(*chains.seeds, REDIS_URL=server.url, **POLITE)
        run.until(lambda: len(run.items) >= 6)
        server.client.save()
        enough = len(run.items) + 24
        run.until(lambda: len(run.items) >= enough)
        server.kill()
        run.until(lambda: PAUSED in run.stderr)
        server.start()
        chains.end()
        run.wait()
    chains.check(run)


def test_a_redis_that_could_lose_the_crawl_gets_a_warning_and_one_that_did_an_error(web, cli):
    chains = Chains(web, 1)
    with RedisServer("--maxmemory-policy", "allkeys-lru") as server:
        run = cli.start_crawl(*chains.seeds, REDIS_URL=server.url, **POLITE)
        run.until(lambda: run.items)
        assert "eviction policy allkeys-lru" in run.stderr and "has no AOF" in run.stderr
        server.kill()
        server.start()
        assert "The crawl 'web' is no longer in" in run.wait(1).stderr
    assert "Finished" not in run.stderr


@pytest.mark.parametrize(("database", "password", "cause"), [(0, "hunter2", "refused the user"), (99, "hunter1", "DB")])
def test_a_wrong_url_or_password_fails_at_once_and_the_password_is_not_shown(web, cli, database, password, cause):
    site = web.site(tree(1))
    with RedisServer(password="hunter1") as server:
        wrong = f"redis://:{password}@127.0.0.1:{server.port}/{database}"
        run = cli.crawl(site.url("/0"), status=2, REDIS_URL=wrong, LOG_LEVEL="DEBUG")
    assert cause in run.stderr.splitlines()[-1]
    assert "hunter" not in run.stderr and "Traceback" not in run.stderr
    assert not site.visits


def test_named_crawls_share_a_redis(web, cli, server):
    site = web.site(tree(5))
    runs = [
        cli.start_crawl(site.url("/0"), CRAWL_NAME=name, SCHEDULER_PERSIST=name == "kept") for name in ("kept", "k")
    ]
    assert [len(run.wait().items) for run in runs] == [5, 5]
    assert server.client.keys("crawler:{k:*") == [b"crawler:{k:crawl}:format"]
    assert server.client.keys("crawler:{kept:0}:s:*")
