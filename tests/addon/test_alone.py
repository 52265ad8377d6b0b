"""The middleware, the pipeline and the scheduler, each in a project that has no add-on."""

import secrets
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.project import run_spider
from tests.support.web import moved, page, words

WALK = """
import scrapy

class Walk(scrapy.Spider):
    name = "walk"

    async def start(self):
        yield scrapy.Request(self.home)

    def parse(self, response):
        yield {"url": response.url, getattr(self, "field", "text"): response.css("p::text").getall()}
        yield from response.follow_all(css="a")
"""
TRAPS = {"DOWNLOADER_MIDDLEWARES": {"crawler.middlewares.traps.SessionIdMiddleware": 560}}
DUPLICATES = {"ITEM_PIPELINES": {"crawler.pipelines.duplicates.NearDuplicatePipeline": 300}}


@pytest.fixture
def walk(cli):
    (cli.folder / "mine.py").write_text(WALK)
    (cli.folder / "stock.py").write_text(
        'SPIDER_MODULES = ["mine"]\nLOG_LEVEL = "WARNING"\nCLOSESPIDER_PAGECOUNT = 400'
    )

    def walk(site, **values):
        run = run_spider(cli, "walk", home=site.url(), settings_module="stock", **values)
        assert "Traceback" not in run.stderr and not (cli.folder / "crawl").exists()
        return run

    return walk


@pytest.mark.parametrize(
    ("link", "most"),
    [("/t{n}?PHPSESSID={id}", 11), ("/t{n};jsessionid={id}", 11), ("/t{n}?sid={id}", 40), ("/t{n}?zq={id}", 150)],
)
def test_the_middleware_ends_a_session_trap_and_loses_no_page(web, walk, link, most):
    def name(target):
        return target.partition("?")[0].partition(";")[0]

    def forum(visit):
        session = secrets.token_hex(16)
        return page(name(visit.target), *(link.format(n=n, id=session) for n in range(10)))

    site = web.site(forum)
    walk(site, **TRAPS)
    assert len(set(map(name, site.fetched))) == 11 and len(site.fetched) <= most


def test_a_parameter_that_only_looks_like_a_session_loses_no_page(web, walk):
    stories = [f"{n:x}a{secrets.token_hex(12)}" for n in range(30)]

    def news(visit):
        story = parse_qs(urlsplit(visit.target).query).get("sid")
        return page(story[0]) if story else page("home", *(f"/story?sid={each}" for each in stories))

    site = web.site(news)
    assert len(walk(site, **TRAPS).items) == len(site.fetched) == 31


def test_a_redirect_that_adds_a_session_is_followed_and_a_loop_is_not(web, walk):
    def shop(visit):
        if "PHPSESSID" not in visit.target:
            return moved(f"{visit.path}?PHPSESSID={secrets.token_hex(16)}")
        return page(visit.path, "/a", "/en/faq" * 4)

    assert sorted(urlsplit(url).path for url in walk(web.site(shop), **TRAPS).pages) == ["/", "/a"]


def test_a_page_that_redirects_to_its_dropped_variant_is_not_lost(web, walk):
    variant = f"/topic?PHPSESSID={secrets.token_hex(16)}"
    site = web.site({"/": page("home", "/topic", variant), "/topic": moved(variant), variant: page(1)})
    for order in "Lifo", "Fifo":
        assert (
            site.url(variant) in walk(site, SCHEDULER_MEMORY_QUEUE=f"scrapy.squeues.{order}MemoryQueue", **TRAPS).pages
        )


def copies(visit):
    return f'<p>{words(visit.path[:2], 400)} {visit.path}</p><a href="/a1"></a><a href="/a2"></a><a href="/b"></a>'


def test_the_pipeline_marks_or_drops_a_copy(web, walk):
    site = web.site(copies)
    items = walk(site, **DUPLICATES).items
    [copy] = [item for item in items if item["duplicate_of"]]
    assert len(items) == 4 and {copy["url"], copy["duplicate_of"]} == {site.url("/a1"), site.url("/a2")}
    assert copy["similarity"] > 0.9
    dropping = {"field": "body", "NEAR_DUPLICATE_FIELD": "body", "NEAR_DUPLICATE_ACTION": "drop"}
    assert len(walk(site, **dropping, **DUPLICATES).items) == 3


def test_the_pipeline_says_when_it_had_nothing_to_compare(web, walk):
    assert "set NEAR_DUPLICATE_FIELD" in walk(web.site(copies), field="body", **DUPLICATES).stderr


def test_the_scheduler_names_the_add_on_in_one_line(web, walk):
    [line] = walk(web.site(copies), SCHEDULER="crawler.scheduler.Scheduler", status=1).stderr.splitlines()
    assert 'ADDONS = {"crawler.Addon": 0}' in line


def test_listing_them_beside_the_add_on_changes_nothing(web, cli):
    run = cli.crawl(web.site(copies).url(), **TRAPS, **DUPLICATES)
    assert sorted(bool(item["duplicate_of"]) for item in run.items) == [False, False, False, True]
