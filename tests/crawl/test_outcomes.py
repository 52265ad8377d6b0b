"""A page whose item does not get through the project's own code has failed, and is still owed."""

import json

import pytest

from tests.support.project import run_spider, start_spider
from tests.support.stored import past_of
from tests.support.web import Answer, moved, page, tree

FAULTY = """
import asyncio, os
import scrapy
from scrapy.exceptions import DropItem, IgnoreRequest
from scrapy.exporters import JsonLinesItemExporter
from crawler.spiders.web import WebSpider

def check(url):
    if os.path.exists("broken") and not url.endswith(("/0", ".txt", ".xml")):
        raise ValueError("the database is away")

class Pipeline:
    def process_item(self, item):
        check(item["url"])
        return item

class Cancelled:
    async def process_item(self, item):
        try:
            check(item["url"])
        except ValueError:
            raise asyncio.CancelledError("the database is away") from None
        return item

class Output:
    async def process_spider_output(self, response, result):
        async for each in result:
            check(response.url)
            yield each

class Input:
    def process_spider_input(self, response):
        check(response.url)

class Downloaded:
    def process_response(self, request, response):
        check(response.url)
        return response

class Exporter(JsonLinesItemExporter):
    def export_item(self, item):
        check(item["url"])
        super().export_item(item)

class Subclass(WebSpider):
    name = "subclass"

    async def parse(self, response):
        items = await super().parse(response)
        check(response.url)
        return items

class Walk(scrapy.Spider):
    name = "walk"
    in_memory = ""

    async def start(self):
        yield scrapy.Request(self.home)

    def parse(self, response):
        yield from response.follow_all(css="a", callback=(lambda each: self.parse(each)) if self.in_memory else None)
        check(response.url)
        yield {"url": response.url}

class Quota(WebSpider):
    name = "quota"

    async def parse(self, response):
        items = await super().parse(response)
        if response.url.endswith("/2") and os.path.exists("broken"):
            raise scrapy.exceptions.CloseSpider("quota")
        return items

class Order(scrapy.Spider):
    name = "order"

    async def start(self):
        yield scrapy.Request(self.home + "order", method="POST", meta={"recrawl": False})
        yield scrapy.Request(self.home + "0")

    def parse(self, response):
        check(response.url)
        yield {"url": response.url}

class Batcher:
    def close_spider(self):
        raise ValueError("the last batch failed")

class NoToken:
    def process_request(self, request):
        if os.path.exists("broken"):
            request.meta["token"]

class Dropper:
    def process_item(self, item):
        raise DropItem("not wanted")

class Ignorer:
    def process_request(self, request):
        if request.url.endswith("/1"):
            raise IgnoreRequest

class Rewriter:
    def process_response(self, request, response):
        return response.replace(body=response.body.replace(b"draft", b"final"))
"""
PIPELINE = {"ITEM_PIPELINES": {"faulty.Pipeline": 100}}


@pytest.fixture
def broken(cli):
    (cli.folder / "faulty.py").write_text(FAULTY)
    (cli.folder / "broken").touch()
    return cli.folder / "broken"


def with_text(run):
    return {item["url"].rpartition("/")[2] for item in run.items if item["text"]}


@pytest.mark.parametrize(
    ("spider", "settings"),
    [
        ("web", PIPELINE),
        ("web", {"ITEM_PIPELINES": {"faulty.Cancelled": 100}}),
        ("web", {"SPIDER_MIDDLEWARES": {"faulty.Output": 100}}),
        ("web", {"SPIDER_MIDDLEWARES": {"faulty.Input": 100}}),
        ("web", {"DOWNLOADER_MIDDLEWARES": {"faulty.Downloaded": 100}}),
        ("web", {"FEED_EXPORTERS": {"jsonl": "faulty.Exporter"}}),
        ("subclass", {"SPIDER_MODULES": "faulty"}),
    ],
    ids=["pipeline", "cancelled", "output", "input", "downloader", "exporter", "callback"],
)
def test_the_run_says_so_and_the_next_delivers_the_page(web, cli, broken, spider, settings):
    site = web.site(tree(4))
    values = settings | {"seeds": site.url("/0"), "feed": True, "DOWNLOAD_DELAY": 0, "POLITENESS_LATENCY_FACTOR": 0}
    first = cli.run("crawl", spider, status=1, **values)
    assert with_text(first) == {"0"}
    assert "3 pages not delivered" in first.stderr
    assert "the database is away, and 2 more" in first.stderr
    broken.unlink()
    second = cli.run("crawl", spider, **values)
    assert with_text(second) == {"1", "2", "3"} and {item["change"] for item in second.items} == {"new"}
    assert sorted(site.fetched) == ["/0", "/1", "/1", "/2", "/2", "/3", "/3"]


def test_it_keeps_no_validators_is_explained_and_hides_no_other_page(web, either_cli, broken):
    cli, pages = either_cli, tree(60)
    site = web.site(lambda visit: Answer(pages[visit.path], headers={"ETag": '"1"'}) if visit.path in pages else None)
    cli.crawl(site.url("/0"), status=1, **PIPELINE)
    assert len(site.fetched) == 60
    past = past_of(cli, site.url("/1"))
    assert (past.etag, past.content) == (b"", b"")
    told = json.loads(cli.run("explain", site.url("/1"), "--json").stdout)
    assert (told["state"], told["undelivered"]) == ("failed", True)
    assert told["error"] == "an item pipeline raised ValueError: the database is away"
    assert with_text(cli.run("export", feed=True)) == {"0"}

    broken.unlink()
    again = cli.crawl(**PIPELINE)
    assert len(with_text(again)) == 59 and not any(item["duplicate_of"] or item["flags"] for item in again.items)
    assert past_of(cli, site.url("/1")).undelivered == ""
    assert cli.crawl(**PIPELINE).items == []


def test_news_of_a_known_page_is_still_news_the_next_time(web, cli, broken):
    broken.unlink()
    site = web.site(
        {"/0": page(0, "/edited", "/deleted", "/late"), "/edited": page("old"), "/deleted": page("deleted")}
    )
    soon = PIPELINE | dict.fromkeys(("RECRAWL_INITIAL_INTERVAL", "RECRAWL_MIN_INTERVAL", "RECRAWL_MAX_INTERVAL"), 0.001)
    cli.crawl(site.url("/0"), **soon)
    site.pages |= {"/edited": page("new"), "/deleted": Answer(status=410), "/late": moved("mailto:nobody")}
    broken.touch()
    assert cli.crawl(status=1, **soon).items == []
    broken.unlink()
    news = {url.rpartition("/")[2]: item for url, item in cli.crawl(**soon).pages.items()}
    assert {name: item["change"] for name, item in news.items()} == {
        "edited": "changed",
        "deleted": "gone",
        "late": None,
    }
    assert news["edited"]["diff"]


def test_workers_exit_1_too(web, cli, broken):
    run = cli.run(
        "workers", "-n", "2", "web", seeds=web.site(tree(3)).url("/0"), DOWNLOAD_DELAY=0, status=1, **PIPELINE
    )
    assert "pages not delivered" in run.stderr


@pytest.mark.parametrize(
    ("values", "second"),
    [
        ({}, "0123"),
        ({"SCHEDULER_PERSIST": True}, "123"),
        ({"SCHEDULER_PERSIST": True, "in_memory": "yes"}, "0123"),
        ({"RECRAWL_ENABLED": True, "in_memory": "yes"}, "0123"),
    ],
)
def test_another_spider_gets_its_pages_again(web, cli, broken, values, second):
    values = values | {"home": web.site(tree(4)).url("/0"), "SPIDER_MODULES": "faulty"}
    assert "3 pages not delivered" in run_spider(cli, "walk", **values).stderr
    broken.unlink()
    assert sorted(url[-1] for url in run_spider(cli, "walk", **values).pages) == list(second)


def test_the_page_on_which_a_subclass_closes_the_spider_comes_again(web, cli, broken):
    values = {"seeds": web.site(tree(4)).url("/0"), "feed": True, "SPIDER_MODULES": "faulty", "DOWNLOAD_DELAY": 0}
    first = with_text(cli.run("crawl", "quota", **values))
    broken.unlink()
    assert "2" not in first and first | with_text(cli.run("crawl", "quota", **values)) == set("0123")


def test_a_continuous_crawl_leaves_a_post_to_the_next_run(web, cli, broken):
    site = web.site(lambda visit: page(len(site.visits)))
    soon = dict.fromkeys(("RECRAWL_INITIAL_INTERVAL", "RECRAWL_MIN_INTERVAL", "RECRAWL_MAX_INTERVAL"), 0.01)
    values = soon | {"home": site.url(), "SPIDER_MODULES": "faulty", "RECRAWL_ENABLED": True}
    start_spider(cli, "order", RECRAWL_CONTINUOUS=True, **values).until(
        lambda: site.fetched.count("/0") > 5
    ).interrupt()
    assert site.fetched.count("/order") == 1
    broken.unlink()
    assert site.url("/order") in run_spider(cli, "order", **values).pages


def test_a_copy_is_delivered_if_its_original_never_was(web, cli, broken):
    site = web.site({"/0": page(0, "/a", "/b"), "/a": page("same"), "/b": page("same")})
    values = PIPELINE | {"NEAR_DUPLICATE_ACTION": "drop", "RECRAWL_MIN_INTERVAL": 0.001, "RECRAWL_MAX_INTERVAL": 0.001}
    cli.crawl(site.url("/0"), status=1, **values)
    broken.unlink()
    del site.pages["/a"]
    assert with_text(cli.crawl(**values)) | with_text(cli.crawl(**values)) == {"b"}


def test_a_pipeline_that_fails_as_it_closes_fails_the_run(web, cli, broken):
    run = cli.crawl(web.site(tree(1)).url("/0"), ITEM_PIPELINES={"faulty.Batcher": 1}, status=1)
    assert "the last batch failed as it closed" in run.stderr


def test_a_middleware_that_fails_on_robots_txt_is_named_and_the_site_is_not_blamed(web, cli, broken):
    site, values = web.site(tree(2)), {"DOWNLOADER_MIDDLEWARES": {"faulty.NoToken": 100}}
    run = cli.crawl(site.url("/0"), status=1, **values)
    assert "a downloader middleware raised KeyError" in run.stderr and "Giving up" not in run.stderr and not run.items
    broken.unlink()
    assert with_text(cli.crawl(**values)) == {"0", "1"}


def test_what_is_dropped_on_purpose_is_not_owed(web, cli, broken):
    site = web.site(tree(4))
    settings = {"ITEM_PIPELINES": {"faulty.Dropper": 100}, "DOWNLOADER_MIDDLEWARES": {"faulty.Ignorer": 100}}
    for _ in range(2):
        assert "not delivered" not in cli.crawl(site.url("/0"), **settings).stderr
    assert sorted(site.fetched) == ["/0", "/2", "/3"]


@pytest.mark.parametrize("order", [50, 900])
def test_a_page_is_read_as_the_middlewares_left_it_and_exported_so(web, cli, broken, order):
    site = web.site(lambda visit: page(visit.path, "/draft", body="<p>A draft"))
    run = cli.crawl(site.url(), DOWNLOADER_MIDDLEWARES={"faulty.Rewriter": order})
    assert site.fetched == ["/", "/final"]
    assert all(item["text"].endswith("A final") for item in run.items)
    assert cli.run("export", feed=True).pages == run.pages
