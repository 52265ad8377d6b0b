"""No reply holds up the crawl or fills its memory, and what is cut at a limit is named."""

import gzip
import json

import pytest

from tests.support.runs import NO_WAITING
from tests.support.stored import store_of
from tests.support.web import Answer, file, page, tree

SMALL_LIMITS = """
from crawler.settings import *
from crawler.content import sitemaps
from crawler.content.html import anchors, document
from crawler.net import budget

sitemaps.MAX_ENTRIES = 20
anchors.MAX_LINKS = document.MAX_LINKS = 10
budget.MAX_HELD_BYTES = 1_000_000
"""
WATCHER = """
import asyncio, json
from crawler.frontier.frontier import Frontier
from crawler.net.network import Network

class Watcher:
    @classmethod
    def from_crawler(cls, crawler):
        self = cls()
        self.crawler, self.most = crawler, {"links": 0, "held": 0, "scraping": 0}
        return self

    def open_spider(self):
        listeners = Frontier.of(self.crawler).sync.after_batch
        listeners.append(lambda batch: self.note(links=sum(map(len, batch.links.values()))))

    async def process_item(self, item):
        await asyncio.sleep(self.crawler.settings.getfloat("ITEM_SECONDS"))
        self.note(held=Network.of(self.crawler).budget.held_bytes)
        self.note(scraping=self.crawler.engine.scraper.slot.active_size)
        return item

    def note(self, **values):
        self.most |= {name: max(value, self.most[name]) for name, value in values.items()}

    def close_spider(self):
        with open("most.json", "w") as file:
            json.dump(self.most, file)
"""
WAITS = """
import asyncio, scrapy

class Waits(scrapy.Spider):
    name = "waits"

    async def start(self):
        yield scrapy.Request(self.first)
        yield scrapy.Request(self.second + "large", lambda response: None)

    async def parse(self, response):
        await asyncio.sleep(1)
        await self.crawler.engine.download_async(scrapy.Request(self.second + "image"))
        yield {"url": response.url}
"""
WATCHED = {"ITEM_PIPELINES": {"watcher.Watcher": 1}}


@pytest.fixture
def most(cli):
    (cli.folder / "watcher.py").write_text(WATCHER)
    return lambda: json.loads((cli.folder / "most.json").read_text())


@pytest.fixture
def small_limits(cli, monkeypatch):
    (cli.folder / "small.py").write_text(SMALL_LIMITS)
    monkeypatch.setenv("SCRAPY_SETTINGS_MODULE", "small")


def sitemap(paths):
    return f"<urlset>{''.join(f'<url><loc>{path}</loc></url>' for path in paths)}</urlset>"


def zipped(body, content_type="text/plain"):
    return Answer(gzip.compress(body.encode()), headers={"Content-Encoding": "gzip", "Content-Type": content_type})


def queued(cli):
    with store_of(cli) as store:
        return sum(store.totals().counts.values())


@pytest.mark.slow
def test_many_links_reach_the_store_in_slices_and_a_stop_loses_none(web, cli, most):
    paths = [f"/closed/{n}" for n in range(12_000)]
    mapped = web.site({"/": page("mapped"), "/sitemap.xml": file(sitemap(paths), "text/xml")})
    linked = web.site({"/": page("linked", *paths)})
    for site in mapped, linked:
        site.pages["/robots.txt"] = file("User-agent: *\nDisallow: /closed")
    first = cli.start_crawl(mapped.url(), linked.url(), **WATCHED).until(lambda: linked.fetched and mapped.fetched)
    first.until(lambda: queued(cli) > 2_000).interrupt()
    cli.crawl(**WATCHED)
    assert queued(cli) == 2 * (12_000 + 2) and most()["links"] < 4_100


def test_a_run_that_stops_on_a_page_of_many_links_keeps_them(web, cli):
    site = web.site({"/": page("home", *(f"/p/{n}" for n in range(2_500)))})
    cli.crawl(site.url(), CLOSESPIDER_ITEMCOUNT=1)
    assert queued(cli) > 2_500


def test_a_paused_reply_goes_on_when_a_page_waits_for_its_slot(web, cli, small_limits):
    first = web.site({"/": page("first", body="x " * 200_000)})
    second = web.site({"/large": Answer(b"0" * 9_000_000, wait=0.5), "/image": "x"})
    (cli.folder / "waits.py").write_text(WAITS)
    run = cli.run("runspider", "waits.py", feed=True, first=first.url(), second=second.url(), **NO_WAITING)
    assert len(run.items) == 1 and second.fetched == ["/large", "/image"]


@pytest.mark.parametrize("serve", [file, zipped])
@pytest.mark.parametrize("seed", ["/", "/sitemap.xml"])
def test_a_sitemap_may_be_larger_than_a_page(web, cli, serve, seed):
    padded = sitemap(["/listed"]).replace("<url>", " " * 30_000 + "<url>")
    site = web.site({"/": page("home"), "/sitemap.xml": serve(padded, "text/xml"), "/listed": page("listed")})
    assert site.url("/listed") in cli.crawl(site.url(seed), DOWNLOAD_MAXSIZE=10_000).pages


def test_a_page_may_not_and_a_sitemap_that_fails_is_named(web, cli):
    listing = "Sitemap: /really-a-page.xml"
    site = web.site({"/robots.txt": file(listing), "/": page("home"), "/really-a-page.xml": page(1, body="x " * 9_000)})
    run = cli.crawl(site.url(), DOWNLOAD_MAXSIZE=10_000)
    assert f"Sitemap:  {site.url('/really-a-page.xml')}: TooLarge" in run.stderr and len(run.items) == 1


@pytest.mark.parametrize("source", ["/", "/sitemap.xml"])
def test_what_is_cut_at_a_limit_is_flagged_logged_and_explained(web, cli, small_limits, source):
    paths = [f"/p/{n}" for n in range(30)]
    site = web.site({"/": page("home", *paths)} if source == "/" else {"/": page("home"), source: file(sitemap(paths))})
    run = cli.crawl(site.url())
    assert f"Only a part of {site.url(source)} was read" in run.stderr and f"Cut:      {site.url(source)}" in run.stderr
    assert ("truncated" in run.pages[site.url()]["flags"]) == (source == "/")
    assert json.loads(cli.run("explain", site.url(source), "--json").stdout)["flags"] == ["truncated"]
    told = cli.run("explain", site.url("/p/29")).stdout
    assert "a part that was not read" in told and site.url(source) in told


@pytest.mark.parametrize("serve", [file, zipped])
def test_the_start_of_a_huge_robots_txt_is_obeyed(web, cli, serve):
    robots = serve("User-agent: *\nDisallow: /1\n" + "# filler\n" * 4_000_000 + "Disallow: /2\n")
    site = web.site(tree(3) | {"/robots.txt": robots})
    run = cli.crawl(site.url("/0"))
    assert site.fetched == ["/0", "/2"] and "robots.txt was read: it is larger than" in run.stderr


def test_large_replies_wait_for_the_budget_and_that_time_is_not_the_sites(web, cli, small_limits, most):
    large = file(b"\0" * 3_000_000, "application/octet-stream")
    seeds = [web.site({"/": large}).url() for _ in range(16)]
    run = cli.crawl(*seeds, scope="seeds", DOWNLOAD_TIMEOUT=3, RETRY_TIMES=0, ITEM_SECONDS=0.25, **WATCHED)
    assert [item["status"] for item in run.items] == [200] * 16
    assert most()["held"] < 24_000_000  # of 48 MB: the budget, the oldest reply, and one read of each socket


def test_small_replies_that_unpack_to_much_are_unpacked_a_few_at_a_time(web, cli, most):
    bomb = zipped("\0" * 5_000_000, "application/octet-stream")
    seeds = [web.site({"/": bomb}).url() for _ in range(20)]
    assert len(cli.crawl(*seeds, scope="seeds", ITEM_SECONDS=0.05, **WATCHED).items) == 20
    assert most()["scraping"] <= 17_000_000


@pytest.mark.slow
def test_seeds_that_were_not_read_are_named_until_they_are(web, cli):
    site, seeds = web.site({"/robots.txt": file("User-agent: *\nDisallow: /*x")}), cli.folder / "seeds.txt"
    seeds.write_text("".join(f"{site.url(f'/{n}x')}\n" for n in range(300_000)))
    stopped = cli.start_crawl(seeds).until(lambda: site.visits).interrupt()
    unread = f"{seeds} was not read to its end"
    assert unread in stopped.stderr and unread in cli.crawl().stderr
    assert json.loads(cli.run("explain", site.url("/299999"), "--json").stdout)["unread"] == [str(seeds)]
    seeds.write_text(site.url("/299999"))
    assert unread not in cli.crawl(seeds).stderr
