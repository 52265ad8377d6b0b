import ast
import datetime
import enum
import pickle
import sys
from dataclasses import dataclass
from decimal import Decimal
from zoneinfo import ZoneInfo

import msgspec
import pytest
import scrapy
from scrapy.http import JsonRequest

from crawler.frontier.queue.requests import Unreadable, Unstorable, dump_request, load_request
from tests.support.project.spiders import Basket, Shop, SignedRequest
from tests.support.runs import ROOT

URL = "http://a.test/x?y=1"
SPIDER = Shop()


def through_store(request):
    return load_request(request.url, dump_request(request, SPIDER), SPIDER)


@pytest.mark.parametrize(
    "sent",
    [
        scrapy.Request(URL),
        scrapy.Request(URL, SPIDER.report, "PUT", {"A": ["1", "2"], "B": None}, "é", encoding="latin-1", flags=["f"]),
        scrapy.Request(URL, errback=SPIDER.failed, priority=-3, dont_filter=True, cookies=[{"name": "a", "value": 1}]),
        scrapy.Request(URL, meta={1: (b"\xff", {2.5}), "when": datetime.date(2020, 1, 2), "cost": Decimal("0.10")}),
        scrapy.Request(URL, cb_kwargs={"basket": Basket(2), "signal": enum.FlagBoundary.KEEP, "tag": ["dict", None]}),
        scrapy.FormRequest(URL, formdata={"a": ["1", "2"]}),
        scrapy.FormRequest(URL, method="GET", formdata={"a": "1"}),
        JsonRequest(URL, data={"a": 1}, dumps_kwargs={"indent": 1}),
        SignedRequest(URL, signer="them"),
    ],
)
def test_a_request_comes_back_as_it_went_in(sent):
    back = through_store(sent)
    assert type(back) is type(sent)
    assert back.to_dict(spider=SPIDER) == sent.to_dict(spider=SPIDER)
    assert getattr(back, "__dict__", None) == getattr(sent, "__dict__", None)


def test_a_time_keeps_its_zones_rules():
    paris = ZoneInfo("Europe/Paris")
    sent = {"at": datetime.datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=paris), "zone": paris}
    back = through_store(scrapy.Request(URL, cb_kwargs=sent)).cb_kwargs
    assert repr(back) == repr(sent)


def test_what_would_come_back_changed_is_not_stored():
    @dataclass
    class Local:
        pass

    circle = []
    circle.append(circle)
    for value in object(), Local(), circle, 1 << 70, "\ud800", scrapy.Selector(text="<p>"):
        with pytest.raises(Unstorable):
            dump_request(scrapy.Request(URL, meta={"value": value}), SPIDER)
    for callback in lambda response: None, Shop().report:
        with pytest.raises(Unstorable, match="not a method of the spider"):
            dump_request(scrapy.Request(URL, callback), SPIDER)


@pytest.mark.parametrize(
    "stored",
    [
        pickle.dumps(scrapy.Request(URL).to_dict()),
        msgspec.msgpack.encode([["dict", "callback", "renamed"]]),
        msgspec.msgpack.encode([["dict"], "builtins:dict", ["dict"]]),
        msgspec.msgpack.encode([["dict", "meta", ["item", "builtins:list", ["dict"]]]]),
        msgspec.msgpack.encode([["dict"], "tabnanny:NannyNag", ["dict"]]),
    ],
)
def test_nothing_read_from_a_store_is_unpickled(stored):
    with pytest.raises(Unreadable):
        load_request(URL, stored, SPIDER)
    assert "tabnanny" not in sys.modules


def test_nothing_read_from_a_store_is_unpickled_since_no_module_could():
    imported = set()
    for path in (ROOT / "crawler").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {getattr(node, "module", None), *(alias.name for alias in node.names)}
    assert "msgspec" in imported
    assert not imported & {"pickle", "marshal", "shelve", "picklecompat"}


@dataclass
class Product:
    name: str

    def __post_init__(self):
        self.slug = self.name.lower()


def test_a_dataclass_keeps_the_attributes_that_are_not_fields():
    back = through_store(scrapy.Request(URL, meta={"product": Product("Pen")}))
    assert vars(back.meta["product"]) == {"name": "Pen", "slug": "pen"}
