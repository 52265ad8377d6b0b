"""Unmodified spiders, in another project, under Scrapy's own commands."""

import json
import signal
import sys
from collections import Counter

import pytest

from tests.support.project import THEIR_PROJECT, run_spider, start_spider
from tests.support.web import Answer, file, moved, page, tree

SELECT_REACTOR = "twisted.internet.selectreactor.SelectReactor"
LATEST = """
import scrapy

class Latest(scrapy.Spider):
    name = "latest"

    async def start(self):
        yield {"text": (await self.crawler.engine.download_async(scrapy.Request("data:,inline"))).text}
        yield scrapy.Request(self.home)

    def parse(self, response):
        yield {"url": response.url}
        raise scrapy.exceptions.CloseSpider("reached old news")
"""
STUBBORN = """
import scrapy
from scrapy.downloadermiddlewares.retry import RetryMiddleware

class OwnRetry(RetryMiddleware):
    pass

class Stubborn(scrapy.Spider):
    name = "stubborn"
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {OwnRetry: 560}}
    polls = 0

    async def start(self):
        yield scrapy.Request(self.home + "poll", lambda response: self.poll(response), dont_filter=True)
        yield scrapy.Request(self.home + "broken")

    def poll(self, response):
        self.polls += 1
        if self.polls < 3:
            yield response.request
"""


def test_a_spider_works_as_it_does_without_the_addon_but_politely(web, either_cli):
    special = {
        "/robots.txt": file("User-agent: their-bot\nDisallow: /private\nCrawl-delay: 0.03"),
        "/": Answer(page("home"), headers={"Set-Cookie": "session=abc"}),
        "/moved": moved("/arrived"),
        "/missing": Answer(status=404),
        "/broken": Answer(status=500),
    }
    site = web.site(lambda visit: special.get(visit.path) or file(visit.path[1:]))
    run = run_spider(either_cli, "shop", home=site.url())

    plain = "first last json signed values once moved arrived missing broken renew closure closure2 inline hello"
    expected = {f"/{name}": 1 for name in plain.split()} | {"/": 1, "/manual.txt": 1}
    assert Counter(site.fetched) == expected | {"/form": 2, "/twice": 2, "/token": 3}
    assert site.fetched.index("/first") < site.fetched.index("/form") < site.fetched.index("/last")
    assert min(site.gaps[1:]) >= 0.03
    visits = {visit.path: visit for visit in site.visits}
    posts = sorted(visit.body for visit in site.visits if visit.method == "POST")
    assert posts == [b"q=ink", b"q=pen", b'{"n": 1}']
    headers = visits["/values"].headers
    assert (headers["user-agent"], headers["x-own"], headers["x-token"]) == ("their-bot/2", "1", "token")
    assert (headers["cookie"], headers["referer"]) == ("greeting=hello; session=abc", site.url())

    reports = {item["name"]: item for item in run.items if "name" in item}
    assert reports["values"]["carried"] == "((7, {'b'}), Basket(pens=3), None)"
    assert (reports["signed"]["class"], reports["signed"]["carried"]) == ("SignedRequest", "(None, None, 'them')")
    assert (reports["form"]["class"], reports["json"]["class"]) == ("FormRequest", "JsonRequest")
    assert reports["arrived"]["redirects"] == [site.url("/moved")]
    assert reports["once"].keys() == {"name", "class", "carried", "redirects", "files", "stamp"}
    failures = {item["failed"]: item["error"] for item in run.items if "failed" in item}
    assert failures == {"missing": "HttpError", "broken": "HttpError", "private": "IgnoreRequest"}
    assert sum("closure" in item for item in run.items) == 2
    assert run.stderr.count("cannot be stored") == 1
    [inline] = [item for item in run.items if "inline" in item]
    assert (either_cli.folder / "files" / inline["files"][0]["path"]).read_text() == "manual.txt"
    assert "Traceback" not in run.stderr
    story = either_cli.run("explain", site.url("/once"), **{"CRAWL_NAME": "shop"} | either_cli.settings).stdout
    assert site.url() in story.split()
    story = either_cli.run("explain", site.url("/moved"), "--json", **{"CRAWL_NAME": "shop"} | either_cli.settings)
    assert json.loads(story.stdout)["status"] == 302


def test_an_unfinished_run_resumes_and_a_finished_one_starts_anew(web, cli):
    intranet, aside = web.site({"/": page("intranet")}), web.site({"/": page("aside")})
    site = web.site(tree(30) | {"/29": page("last", intranet.url())})
    wanted = sorted(site.url(f"/{n}") for n in range(1, 30))

    first = start_spider(cli, "rules", home=site.url("/0"), DOWNLOAD_DELAY=0.2)
    first.until(lambda: len(first.items) >= 3).send(signal.SIGINT).wait()
    tried = run_spider(cli, "rules", command=["parse", aside.url(), "-c", "page", "--spider"], home=site.url("/0"))
    assert tried.items == [{"url": aside.url()}]
    second = run_spider(cli, "rules", home=site.url("/0"))
    assert "Resuming" in second.stderr and "different" not in second.stderr
    assert sorted(item["url"] for item in first.items + second.items) == wanted
    assert len(site.fetched) == 30

    third = run_spider(cli, "rules", home=site.url("/0"), LOG_LEVEL="DEBUG", TWISTED_REACTOR=SELECT_REACTOR)
    assert sorted(third.items, key=str) == sorted(({"url": url} for url in wanted), key=str)
    assert "'finish_reason': 'finished'" in third.stderr
    assert not intranet.visits


def test_a_spider_that_closes_itself_with_nothing_queued_starts_anew(web, cli):
    site = web.site(tree(1))
    (cli.folder / "latest.py").write_text(LATEST)
    for _ in range(2):
        run = run_spider(cli, "latest.py", command=["runspider"], home=site.url("/0"))
        assert run.items == [{"text": "inline"}, {"url": site.url("/0")}]


def test_a_project_may_repeat_requests_itself(web, cli):
    site = web.site({"/poll": page("poll"), "/broken": Answer(status=500)})
    (cli.folder / "stubborn.py").write_text(STUBBORN)
    run = run_spider(cli, "stubborn.py", command=["runspider"], home=site.url(), RETRY_TIMES=2)
    assert Counter(site.fetched) == {"/poll": 3, "/broken": 3}
    assert "Traceback" not in run.stderr


def test_the_shell_fetches_pages_and_files(web, cli):
    site, path = web.site(tree(1)), cli.folder / "saved.html"
    path.write_text("<p>saved")
    code = f"response.css('p::text').get(), fetch(scrapy.Request('{site.url('/0')}')), fetch('{site.url('/0')}')"
    run = cli.spawn(sys.executable, "-m", "scrapy", "shell", path, "-c", code, env=THEIR_PROJECT).wait()
    assert (run.stdout, run.stderr, site.fetched) == ("('saved', None, None)\n", "", ["/0", "/0"])
    assert not (cli.folder / "crawl").exists()


def test_the_shell_is_quiet_though_its_event_loop_runs_on_during_a_slow_exit(web, cli):
    code = "__import__('atexit').register(__import__('time').sleep, 1.5) and response.status"
    url = web.site(tree(1)).url("/0")
    run = cli.spawn(sys.executable, "-m", "scrapy", "shell", url, "-c", code, env=THEIR_PROJECT).wait()
    assert (run.stdout, run.stderr) == ("200\n", "")


def test_requests_in_memory_are_made_again_after_a_stop(web, cli):
    site = web.site(tree(13))
    first = start_spider(cli, "closures", home=site.url("/0"), colour="red", CRAWL_NAME="both", DOWNLOAD_DELAY=0.2)
    first.until(lambda: len(first.items) >= 3).send(signal.SIGINT).wait()
    second = run_spider(cli, "closures", home=site.url("/0"), colour="blue", CRAWL_NAME="both")
    assert "had a different colour, and this run shares its requests" in second.stderr
    assert (first.pages | second.pages).keys() == {site.url(f"/{n}") for n in range(13)}


def test_revisits_and_near_duplicates_are_there_for_the_asking(web, cli):
    pages = {"/a": page("a"), "/copy": page("a", body="<hr>"), "/b": page("b")}
    site = web.site(pages)
    locations = "".join(f"<url><loc>{site.url(path)}</loc></url>" for path in pages)
    pages["/real.xml"] = file(f"<urlset>{locations}</urlset>", "application/xml")
    pages["/map.xml"] = moved("/real.xml")
    soon = dict.fromkeys(("RECRAWL_MIN_INTERVAL", "RECRAWL_INITIAL_INTERVAL", "RECRAWL_MAX_INTERVAL"), 0.001)
    asked = {"RECRAWL_ENABLED": True, "NEAR_DUPLICATE_FIELD": "text", "CRAWL_ORDER": "bfs", **soon}

    first = run_spider(cli, "articles", home=site.url(), **asked).pages
    assert {url: (item["seen"], item["duplicate_of"]) for url, item in first.items()} == {
        site.url("/a"): ("new", None),
        site.url("/copy"): ("new", site.url("/a")),
        site.url("/b"): ("new", None),
    }
    pages["/b"] = page("b, rewritten")
    second = run_spider(cli, "articles", home=site.url(), **asked)
    assert [(item["url"], item["seen"]) for item in second.items] == [(site.url("/b"), "changed")]
    assert Counter(site.fetched) == dict.fromkeys(pages, 2)

    without = run_spider(cli, "articles", home=site.url())
    assert [item.keys() for item in without.items] == [{"url", "text", "seen"}] * 3


def test_an_endless_start_does_not_starve_the_crawl(web, cli):
    site = web.site(lambda visit: page(visit.path))
    run = start_spider(cli, "endless", home=site.url(), CONCURRENT_REQUESTS=1)
    run.until(lambda: len(run.items) >= 5).send(signal.SIGINT).wait()
    assert site.fetched[:5] == ["/1", "/2", "/3", "/4", "/5"]


@pytest.mark.parametrize(
    ("spider", "settings", "cause"),
    [
        ("rules", {"DOWNLOAD_DELAY": "soon"}, "DOWNLOAD_DELAY must be"),
        ("alone.py", {"command": ["runspider"], "CRAWL_DIR": "alone.py"}, "Cannot use alone.py"),
    ],
)
def test_an_error_at_start_is_one_line(cli, spider, settings, cause):
    (cli.folder / "alone.py").write_text("import scrapy\nclass Alone(scrapy.Spider):\n    name = 'alone'\n")
    [line] = run_spider(cli, spider, status=1, home="", **settings).stderr.splitlines()
    assert cause in line
