"""Moving a scrapy-redis crawl over."""

import datetime
import json
import pickle
import sys
from collections import Counter, OrderedDict
from contextlib import closing

import msgspec
import pytest
import scrapy
from scrapy.http import JsonRequest
from scrapy.settings import Settings
from scrapy_redis import queue
from scrapy_redis.dupefilter import RFPDupeFilter

from crawler.config import Config
from crawler.config.defaults import apply_defaults
from crawler.errors import InputError
from crawler.frontier.queue.imported_seen import ImportedSeen
from crawler.frontier.queue.requests import load_request
from crawler.model import lengthen, unpack_details
from crawler.operate.migration.importing import Importer
from crawler.operate.migration.pickles import first_foreign, read_pickle
from tests.support.project import run_spider
from tests.support.stores import redis_store
from tests.support.web import page

MOVING = "tests.support.project.moving"


class Shop(scrapy.Spider):
    name = "shop"

    def item(self, response):
        pass


class Touch:
    """Makes a file if it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def old_keys(server):
    return server.client.smembers("shop:dupefilter"), server.client.zrange("shop:requests", 0, -1)


def test_a_crawl_that_was_stopped_halfway_goes_on_and_fetches_nothing_twice(web, cli, server):
    def crawl(**values):
        return run_spider(cli, "shop", settings_module=MOVING, home=site.url(), host=site.host, **values).items

    def links(n):
        return [f"/{k}?b=1&a=2" for k in (1, n // 2 + 1, *range(3 * n + 1, min(40, 3 * n + 4)))]

    site = web.site({"/": page("home", *links(0))} | {f"/{n}": page(n, *links(n)) for n in range(1, 40)})
    items = crawl(CLOSESPIDER_PAGECOUNT=12)
    server.client.zadd("shop:requests", {b"garbled": 9})
    seen, pending = before = old_keys(server)
    assert 12 <= len(site.fetched) < 30 and len(pending) > 1

    report = cli.run("import_redis", "shop", status=1, popen={"env": {"SCRAPY_SETTINGS_MODULE": MOVING}})
    assert f"{len(seen)} fingerprints ({len(seen)} new) and {len(pending) - 1} pending requests" in report.stdout
    assert f"entry {len(pending)} of the queue" in report.stderr and "not in the seen set" not in report.stderr
    items += crawl(ADDONS={"crawler.Addon": 0})

    assert Counter(site.fetched) == {f"/{n}?b=1&a=2": 1 for n in range(1, 40)} | {"/": 2}
    assert [item["text"] for item in items] == ["link"] * 39
    assert old_keys(server) == before


@pytest.fixture
def store(shared_redis, request):
    shared_redis.client.delete("shop:dupefilter", "shop:requests")
    with closing(redis_store(shared_redis, request.node.name)) as store:
        yield store


def import_into(store, **given):
    settings = Settings(given)
    apply_defaults(settings, "shop")
    return Importer(store, Config.from_settings(settings), settings, Shop()).run()


def queued(store, spider):
    records = [(record, host) for host, records in store.scan_queue() for record in records]
    details = [(unpack_details(each.details), host) for each, host in sorted(records, key=lambda pair: -pair[0].score)]
    return [load_request(lengthen(each.location, host), each.request, spider) for each, host in details]


@pytest.mark.parametrize("kind", ["PriorityQueue", "FifoQueue", "LifoQueue"])
def test_each_queue_keeps_its_requests_and_their_order_however_often_it_is_imported(shared_redis, store, kind):
    spider = Shop()
    old = getattr(queue, kind)(shared_redis.client, spider, "shop:requests")
    for request in (
        scrapy.Request("http://a.test/1", spider.item, meta={"depth": 2, "a": (1, {2})}, cb_kwargs={"b": b"\xff"}),
        scrapy.Request("http://a.test/1", cookies={"c": "d"}, headers={"E": "f"}),
        JsonRequest("http://a.test/2", data={"q": 1}, errback=spider.item),
        *[scrapy.Request("http://a.test/3", dont_filter=True)] * 2,
    ):
        old.push(request)
    results = [import_into(store, SCHEDULER_QUEUE_CLASS=f"scrapy_redis.queue.{kind}") for _ in range(2)]
    assert [result.new_requests for result in results] == [len(old), 0]
    ours = [request.to_dict(spider=spider) for request in queued(store, spider)]
    assert ours == [request.to_dict(spider=spider) for request in iter(old.pop, None)]


def test_what_cannot_be_read_is_named_and_not_marked_as_seen(shared_redis, store, tmp_path):
    entries = {
        "json": (json.dumps, {"callback": "item", "priority": 1}),
        "msgpack": (msgspec.msgpack.encode, {"headers": {b"A": [b"b"]}}),
        "code": (pickle.dumps, {"meta": {"a": Touch(tmp_path / "touched")}}),
        "objects": (pickle.dumps, {"meta": {"a": OrderedDict(b=datetime.date.min)}}),
        "renamed": (pickle.dumps, {"callback": "gone"}),
        "class": (pickle.dumps, {"_class": "this.Request"}),
    }
    requests = {name: scrapy.Request(f"http://a.test/{name}") for name in (*entries, "done")}
    for name, request in requests.items():
        RFPDupeFilter(shared_redis.client, "shop:dupefilter").request_seen(request)
        if name in entries:
            encode, values = entries[name]
            shared_redis.client.lpush("shop:requests", encode({"url": request.url, **values}))

    result = import_into(store)
    assert [request.url for request in queued(store, Shop())] == ["http://a.test/json", "http://a.test/msgpack"]
    assert result.named == [requests[name].url for name in ("code", "objects", "renamed", "class")]
    assert len(result.causes) == 4 and not (tmp_path / "touched").exists() and "this" not in sys.modules
    seen = ImportedSeen.load(store, store.meta())
    assert [name for name, request in requests.items() if seen.has(request)] == ["json", "msgpack", "done"]
    assert not seen.has(requests["done"].replace(dont_filter=True))
    assert import_into(store).new_fingerprints == 0
    store.clear()
    assert ImportedSeen.load(store, store.meta()) is None


def test_keys_that_are_missing_or_of_another_kind_are_reported(shared_redis, store):
    with pytest.raises(InputError, match="has neither"):
        import_into(store)
    shared_redis.client.sadd("shop:dupefilter", "0" * 40, "http://a.test/")
    shared_redis.client.lpush("shop:requests", '{"url": "http://a.test/"}')
    result = import_into(store)
    assert result.may_not_match and result.other_fingerprints == 1
    with pytest.raises(InputError, match="is a list"):
        import_into(store, SCHEDULER_DUPEFILTER_KEY="%(spider)s:requests")


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_plain_data_is_read_from_a_pickle(protocol):
    value = [None, True, False, -1, 300, 2**70, 1.5, "é" * 300, b"\0" * 300, {(1, 2): [()], "a": (1, 2, 3, 4)}]
    value += [[str(n) for n in range(1100)], *([{1}, frozenset("a")] if protocol > 3 else [])]
    data = pickle.dumps([value, value, value[10][-1]], protocol)
    assert read_pickle(data) == [value, value, "1099"] and first_foreign(read_pickle(data)) is None
    with pytest.raises(ValueError):
        read_pickle(data[:-9])
    value.append(value)
    assert "holds itself" in first_foreign(read_pickle(pickle.dumps(value, protocol)))
