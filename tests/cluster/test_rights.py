"""A Redis user whose ACL lacks something."""

import re
from contextlib import closing
from pathlib import Path

import pytest
from scrapy.settings import BaseSettings

from crawler.errors import CrawlError
from crawler.store.redis import RedisStore, connect
from tests.support.stores import HOST, add, link, redis_store
from tests.support.web import tree

PIPELINE = {"scrapy_redis.pipelines.RedisPipeline": 300}


def allow(server, rules):
    server.client.execute_command("ACL", "SETUSER", "bot", "on", ">hunter2", *rules.split())
    return f"redis://bot:hunter2@127.0.0.1:{server.port}"


def open_as(url):
    return closing(RedisStore(connect(BaseSettings({"REDIS_URL": url})), "web"))


@pytest.mark.parametrize(
    ("rules", "advice"),
    [
        ("~* +@all -zadd -hdel -multi", "run HDEL, MULTI, ZADD: add +hdel +multi +zadd"),
        ("~* +@all -evalsha", "run EVALSHA: add +evalsha"),
        ("~* +@all -script", "run SCRIPT LOAD: add +script|load"),
        ("~* +@all -time", "run TIME: add +time"),
        ("~* +@all -ping", "run PING: add +ping"),
        ("~other:* +@all", "add ~crawler:{web:*"),
        ("%R~* +@all", "add ~crawler:{web:*"),
        ("~crawler:{web:crawl}:* +@all", "add ~crawler:{web:*"),
    ],
)
def test_a_missing_right_is_named_before_anything_is_stored(server, rules, advice):
    with pytest.raises(CrawlError, match=re.escape(advice)), open_as(allow(server, rules)) as store:
        add(store, link(1))
    with closing(redis_store(server)) as store:
        assert store.site(HOST) is None


@pytest.mark.parametrize("command", ["zadd", "multi", "exec"])
def test_a_right_that_is_taken_away_later_is_named(server, command):
    with open_as(allow(server, "~* +@all")) as store:
        add(store, link(1))
        allow(server, f"-{command}")
        with pytest.raises(CrawlError, match=rf"add \+{command} to its ACL"):
            add(store, link(2), host="b.test")


def test_the_manuals_rules_are_enough_and_a_denied_list_of_items_gets_one_line(web, cli, server):
    manual = (Path(__file__).parents[2] / "docs/cluster.md").read_text()
    rules = re.search(r"ACL SETUSER crawler on >PASSWORD (.*)", manual)[1]
    site = web.site(tree(3))
    cli.settings |= {"REDIS_URL": allow(server, rules.replace("~web:*", "~web:start_urls")), "ITEM_PIPELINES": PIPELINE}
    log = cli.crawl(site.url("/0"), status=1).stderr
    assert "add ~web:items to its ACL" in log and "Traceback" not in log and "hunter2" not in log
    allow(server, rules)
    server.client.rpush("web:start_urls", site.url("/2"))
    assert len(cli.crawl().pages) == 3
    cli.run("status")
    cli.run("reset", "--yes")
