import csv
import dataclasses
import datetime
import decimal
import io
import json
from functools import partial
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import scrapy
from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy.exporters import CsvItemExporter, JsonLinesItemExporter, XmlItemExporter
from scrapy.settings import Settings

from crawler.feeds.exporters import CsvExporter, JsonLinesExporter, XmlExporter
from crawler.spiders.fields import FieldsSpider
from crawler.spiders.web import WebSpider

TEXT = st.text(st.characters(exclude_categories=()), max_size=8)
VALUES = st.recursive(
    TEXT | st.none() | st.integers() | st.floats(allow_nan=False),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(TEXT, values, max_size=3),
    max_leaves=6,
)
ITEMS = st.dictionaries(TEXT, VALUES, min_size=1, max_size=4)
quick = settings(derandomize=True, max_examples=60, deadline=None)


class Product(scrapy.Item):
    price = scrapy.Field(serializer=str)


@dataclasses.dataclass
class Point:
    x: int


def export(exporter_class, *items, **options):
    file = io.BytesIO()
    exporter = exporter_class(file, **options)
    exporter.start_exporting()
    for item in items:
        exporter.export_item(item)
    exporter.finish_exporting()
    return file.getvalue()


def csv_rows(*items, **options):
    return list(csv.reader(io.StringIO(export(CsvExporter, *items, **options).decode(), newline="")))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"encoding": "utf-8"},
        {"encoding": "latin-1"},
        {"encoding": "utf-8", "sort_keys": True},
        {"fields_to_export": ["b", "a", "absent"], "export_empty_fields": True},
        {"fields_to_export": {"a": "Renamed"}},
    ],
)
@pytest.mark.parametrize(
    "item",
    [
        {"b": "é\n", "a": [1, 2.5, None, True, {"c": (10**30,)}]},
        {"a": [datetime.datetime(2024, 1, 2, tzinfo=datetime.UTC)], "b": datetime.date(2024, 1, 2)},
        {"a": decimal.Decimal("1.10"), "b": {3}},
        {"a": {None: 1}, "b": {True: 2}},
        {"a": {1: float("inf")}},
        {"a": Product(price=1), "b": Point(1)},
        Product(price=1),
        Point(1),
    ],
)
def test_json_lines_have_the_same_values_as_scrapys(item, options):
    ours, theirs = (
        json.loads(export(exporter, item, **options).decode(options.get("encoding", "ascii")), object_pairs_hook=list)
        for exporter in (JsonLinesExporter, JsonLinesItemExporter)
    )
    assert ours == theirs


@quick
@given(ITEMS, st.sampled_from(["utf-8", "latin-1", "utf-16"]))
def test_no_text_loses_a_json_line(item, encoding):
    lines = export(JsonLinesExporter, item, item, encoding=encoding).decode(encoding).split("\n")
    assert [json.loads(line) for line in lines[:-1]] == [json.loads(json.dumps(item))] * 2


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1"])
def test_csv_text_is_never_a_formula(text):
    assert csv_rows({text: text, "bytes": text.encode()}) == [["'" + text, "bytes"], ["'" + text] * 2]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (-5, "-5"),
        (-1e-9, "-1e-09"),
        ("-5.5", "-5.5"),
        (None, ""),
        ("a = b", "a = b"),
        ("lone \ud800", "lone ?"),
        (["=a", "é"], '["=a", "é"]'),
        ({"a": None}, '{"a": null}'),
    ],
)
def test_csv_cells(value, cell):
    assert csv_rows({"a": value})[1] == [cell]


def test_csv_joins_lists_when_asked_to():
    assert csv_rows({"a": ["=a", "b"]}, join_multivalued="|")[1] == ["'=a|b"]


@quick
@given(ITEMS, st.sampled_from(["utf-8", "ascii"]))
def test_xml_is_always_well_formed(item, encoding):
    [element] = ElementTree.fromstring(export(XmlExporter, item, encoding=encoding))
    assert len(element) == len(item)


def test_xml_of_awkward_values():
    assert export(XmlExporter, {"a": None, "og:title": "<\0", "c": [{1: 2}]}).endswith(
        '<item><a></a><field name="og:title">&lt;\ufffd</field>'
        '<c><value><field name="1">2</field></value></c></item></items>'.encode()
    )


SHOP = {"phone": "+1 555 0100", "handle": "@shop", "sizes": ["S", "M"]}


def built_for(spider_class, exporter_class, **settings):
    crawler = SimpleNamespace(spider=None, spidercls=spider_class, settings=Settings(settings))
    return partial(exporter_class.from_crawler, crawler)


@pytest.mark.parametrize("options", [{}, {"encoding": "utf-8", "indent": 2}, {"encoding": "latin-1"}])
@pytest.mark.parametrize(
    ("ours", "stock"),
    [(CsvExporter, CsvItemExporter), (JsonLinesExporter, JsonLinesItemExporter), (XmlExporter, XmlItemExporter)],
)
def test_an_ordinary_spider_gets_the_bytes_that_scrapy_writes(ours, stock, options):
    odd = {"og:title": "=é\x0b", "none": None, "numbers": (1, 1e22), "in": {"a": [Point(1)]}, "item": Product(price=1)}
    for item in SHOP, odd, {"price": decimal.Decimal("-1.10")}, Product(price=[1]):
        assert export(built_for(scrapy.Spider, ours), item, **options) == export(stock, item, **options)


@pytest.mark.parametrize(
    ("spider_class", "settings", "row"),
    [
        (scrapy.Spider, {"FEED_FORMULA_GUARD": "true"}, """'+1 555 0100,'@shop,"S,M\""""),
        (WebSpider, {}, """'+1 555 0100,'@shop,"[""S"", ""M""]\""""),
        (FieldsSpider, {}, """'+1 555 0100,'@shop,"[""S"", ""M""]\""""),
        (WebSpider, {"FEED_FORMULA_GUARD": False}, """+1 555 0100,@shop,"[""S"", ""M""]\""""),
    ],
)
def test_who_gets_the_formula_guard(spider_class, settings, row):
    assert export(built_for(spider_class, CsvExporter, **settings), SHOP).decode().splitlines()[1] == row


def test_an_ordinary_spider_hears_of_dropped_columns(caplog):
    export(built_for(scrapy.Spider, CsvExporter), {"a": 1}, {"a": 1, "b": 2})
    assert "dropped fields ['b']" in caplog.text
