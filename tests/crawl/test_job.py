"""The main job, from the command line."""

import csv
import gzip
import io
import json
import subprocess
import tomllib
import uuid

import pytest
from packaging.version import Version

from tests.support.runs import NO_WAITING
from tests.support.warcs import archived
from tests.support.web import Answer, file, moved, page, tree, words


def test_a_site_gives_an_item_and_an_archive_record_for_each_page(web, cli):
    home = '<html lang="de"><title>Home</title><link rel=canonical href="/"><p>One</p><p>Two <a href=/old>a</a>'
    site = web.site({"/": home + "<a href=/lost>b</a>", "/old": moved("/new", 301), "/new": page("new")})
    run = cli.crawl(site.url(), include="links", CRAWL_CONTACT="https://example.com/bot")

    assert sorted(run.pages) == [site.url(path) for path in ("/", "/lost", "/new")]
    first, new, lost = (run.pages[site.url(path)] for path in ("/", "/new", "/lost"))
    assert (first["status"], first["title"], first["language"], first["depth"]) == (200, "Home", "de", 0)
    assert (first["text"], first["canonical"], first["content_type"]) == ("One\n\nTwo ab", site.url(), "text/html")
    assert first["links"] == [site.url("/old"), site.url("/lost")]
    assert (new["redirects"], new["referrer"], new["depth"]) == ([site.url("/old")], site.url(), 1)
    assert (lost["status"], lost["error"], lost["text"]) == (404, "HTTP 404", None)
    assert "2 pages fetched, 1 failed" in run.stderr
    assert {visit.headers["user-agent"] for visit in site.visits} == {"ScrapyCrawler/1.0 (+https://example.com/bot)"}
    records = archived(cli.folder / "crawl")
    assert ("response", site.url("/new"), page("new").encode()) in records
    assert any(kind == "request" and url == site.url("/new") for kind, url, _ in records)


def test_running_again_resumes_then_has_nothing_to_do_until_started_over(web, cli):
    site, other = web.site(tree(30)), web.site(tree(2))
    first = cli.crawl(site.url("/0"), CLOSESPIDER_ITEMCOUNT=5, DOWNLOAD_DELAY=0.03)
    second = cli.crawl(site.url("/0"))
    assert "only this run's pages" in second.stderr
    assert first.pages.keys() | second.pages.keys() == {site.url(f"/{n}") for n in range(30)}
    assert len(site.fetched) == 30
    assert "Nothing is left to do" in cli.crawl(site.url("/0")).stderr

    refused = cli.crawl(other.url("/0"), status=2)
    assert "nothing in common" in refused.stderr and "CRAWL_NAME" in refused.stderr and not other.visits

    again = cli.crawl(site.url("/0"), fresh="true")
    assert {url: item["id"] for url, item in again.pages.items()} == {
        url: item["id"] for url, item in (first.pages | second.pages).items()
    }
    assert sum(kind == "response" and url == site.url("/7") for kind, url, _ in archived(cli.folder / "crawl")) == 2


def test_a_seed_file_is_read_as_saved_and_a_bad_line_costs_only_itself(web, cli):
    site = web.site({"/a": page("a"), "/b": page("b")})
    lines = ["# my sites", site.url("/a"), "", "ftp://nowhere", site.url("/b").removeprefix("http://")]
    (cli.folder / "seeds.txt.gz").write_bytes(gzip.compress("\r\n".join(lines).encode("utf-16")))
    run = cli.crawl("seeds.txt.gz", WARC_ENABLED=False)
    assert sorted(site.fetched) == ["/a", "/b"]
    assert "line 4" in run.stderr
    assert not archived(cli.folder)


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({}, "no seeds"),
        ({"seeds": "mailto:someone"}, "No usable seed"),
        ({"seeds": "http://127.0.0.1:9/", "scope": "planet"}, "-a scope"),
        ({"seeds": "http://127.0.0.1:9/", "DOWNLOAD_DELAY": "soon"}, "DOWNLOAD_DELAY"),
        ({"seeds": "http://127.0.0.1:9/", "LOG_LEVEL": "loud"}, "LOG_LEVEL"),
    ],
)
def test_bad_input_gives_one_line(cli, given, named):
    [line] = cli.crawl(status=2, **given).stderr.splitlines()
    assert named in line


def test_a_component_that_cannot_be_loaded_is_named(web, cli):
    run = cli.crawl(web.site({}).url(), ITEM_PIPELINES={"misspelt.Pipeline": 1}, LOG_LEVEL="error", status=1)
    assert "No module named 'misspelt'" in run.stderr


def test_no_seed_from_a_pipe_is_lost(web, cli):
    site = web.site({})
    run = cli.start_crawl("/dev/stdin", popen={"stdin": subprocess.PIPE})
    with run.process.stdin as pipe:
        pipe.write(f"{site.url('/a')}\n{site.url('/b')}\n".encode())
    run.wait()
    assert sorted(site.fetched) == ["/a", "/b"]


def test_a_crawl_that_reaches_no_seed_fails_and_tries_again_next_time(web, cli):
    site = web.site(lambda visit: Answer(status=500))
    assert "No seed could be reached" in cli.crawl(site.url(), RETRY_TIMES=0, status=1).stderr
    assert not site.fetched
    site.pages = {"/": page("back")}
    assert cli.crawl(site.url()).pages[site.url()]["status"] == 200


def test_sitemaps_and_feeds_give_links_and_no_items(web, cli):
    site = web.site({"/": page("home", head='<link rel=alternate type="application/rss+xml" href=/feed>')})
    site.pages |= {f"/{name}": page(name) for name in ("guessed", "listed", "news")} | {
        "/robots.txt": file(f"Sitemap: {site.url('/index')}"),
        "/index": f"<sitemapindex><sitemap><loc>{site.url('/part')}</loc></sitemap></sitemapindex>",
        "/part": file(gzip.compress(site.url("/listed").encode()), "application/octet-stream"),
        "/sitemap.xml": f"<urlset><url><loc>{site.url('/guessed')}</loc></url></urlset>",
        "/feed": f'<rss version="2.0"><channel><item><link>{site.url("/news")}</link></item></channel></rss>',
    }
    assert sorted(cli.crawl(site.url()).pages) == [site.url(path) for path in ("/", "/guessed", "/listed", "/news")]


def test_redirects_end_and_cookies_come_back(web, cli):
    def gate(visit):
        if "seen=1" in visit.headers.get("cookie", ""):
            return page("inside")
        return Answer(status=302, headers={"Location": "/gate", "Set-Cookie": "seen=1"})

    chain = {f"/hop{n}": moved(f"/hop{n + 1}") for n in range(30)}
    start = page("start", "/gate", "/ping", "/hop0", "/odd")
    loops = {"/ping": moved("/pong"), "/pong": moved("/ping"), "/odd": moved("file:///etc/passwd")}
    site = web.site({"/": start, "/gate": gate, **loops, **chain})
    run = cli.crawl(site.url())
    assert words("inside") in run.pages[site.url("/gate")]["text"]
    assert sorted(item["error"] for item in run.items if item["error"]) == [
        "more than 10 redirects",
        "redirect loop",
        "redirect to something that is not an http or https URL",
    ]


def test_other_feed_formats_work_and_csv_holds_no_formula(web, cli):
    site = web.site({"/": "<title>=1+1</title><p>@SUM(A1)"})
    cli.run("crawl", "web", "-o", "pages.csv", "-o", "pages.json", seeds=site.url(), DOWNLOAD_DELAY=0)
    [row] = csv.DictReader(io.StringIO((cli.folder / "pages.csv").read_text(encoding="utf-8-sig")))
    assert (row["title"], row["text"]) == ("'=1+1", "'@SUM(A1)")
    assert json.loads((cli.folder / "pages.json").read_text())[0]["title"] == "=1+1"


@pytest.mark.parametrize("name", ["web.json", "web.xml", "%(name)s.json"])
def test_a_feed_that_is_one_document_is_not_added_to(web, cli, name):
    site, feed = web.site(tree(2)), cli.folder / (name % {"name": "web"})
    cli.run("crawl", "web", "-o", name, seeds=site.url("/0"), **NO_WAITING)
    whole = feed.read_bytes()
    refused = cli.run("crawl", "web", "-o", name, seeds=site.url("/0"), fresh="true", status=2)
    assert "name another file" in refused.stderr and feed.read_bytes() == whole and len(site.fetched) == 2
    assert "Nothing is left" in cli.run("crawl", "web", "-O", name).stderr


@pytest.mark.parametrize(("name", "then"), [("first.json", "second.json"), ("%(batch_time)s.json",) * 2])
def test_a_stopped_crawl_says_whether_its_feed_needs_a_new_name(web, cli, name, then):
    site = web.site(tree(20))
    said = cli.run("crawl", "web", "-o", name, seeds=site.url("/0"), CLOSESPIDER_ITEMCOUNT=1, DOWNLOAD_DELAY=0.2).stderr
    assert f"run the same command{' with a new name for the feed' * (name != then)} to carry on" in said
    cli.run("crawl", "web", "-o", then, **NO_WAITING)
    assert sum(len(json.loads(feed.read_text())) for feed in cli.folder.glob("*.json")) == 20


def test_a_stopped_crawl_does_not_advise_emptying_its_feed(web, cli):
    seeds = web.site(tree(20)).url("/0")
    said = cli.run("crawl", "web", "-O", "out.jsonl", seeds=seeds, CLOSESPIDER_ITEMCOUNT=1, DOWNLOAD_DELAY=0.2).stderr
    assert "run the same command with a new name for the feed to carry on" in said


def test_a_json_feed_is_guarded_beside_a_function_for_its_name(web, cli):
    (cli.folder / "naming.py").write_text("def same(params, spider):\n    return params\n")
    (cli.folder / "web.json").write_text("[]")
    seeds = web.site(tree(1)).url("/0")
    run = cli.start("crawl", "web", "-o", "%(name)s.json", seeds=seeds, FEED_URI_PARAMS="naming.same").wait(2)
    assert "Adding to web.json" in run.stderr


def test_a_run_says_which_earlier_arguments_it_goes_without(web, cli):
    site = web.site(tree(1))
    assert "earlier run" not in cli.crawl(site.url("/0"), include="links,seo", assets="true", external="skip").stderr
    assert "earlier run had -a include=links,seo -a assets=true, but" in cli.crawl().stderr
    assert "earlier run had -a assets=true, but" in cli.crawl(include="").stderr
    assert "earlier run" not in cli.crawl(assets="false").stderr


@pytest.mark.parametrize("name", ["skip", "reorder.toml"])
def test_a_rules_file_is_remembered_whatever_its_name(web, cli, name):
    (cli.folder / name).write_text('[fields]\nheading = { css = "h1" }\n')
    cli.crawl(web.site(tree(1)).url("/0"), extract=name)
    assert f"earlier run had -a extract={name}," in cli.crawl().stderr


def test_a_new_crawl_says_that_it_shares_an_archive_with_another_store_s(web, cli, shared_redis):
    site = web.site(tree(1))
    cli.settings["CRAWL_NAME"] = uuid.uuid4().hex
    assert "also holds" not in cli.crawl(site.url("/0")).stderr
    unseeded = cli.crawl(REDIS_URL=shared_redis.url).stderr
    assert "also holds a crawl on SQLite" in unseeded and "was given no URL" in unseeded


def test_a_misspelt_setting_is_pointed_out(web, cli):
    said = cli.crawl(web.site(tree(1)).url("/0"), DOWNLOAD_DELY=5, MY_OWN_SETTING=1, REDIS_START_URLS_KEY="k").stderr
    assert "did you mean DOWNLOAD_DELAY?" in said and said.count("did you mean") == 1


def test_the_version_is_the_package_s(cli, pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]
    name, version = cli.run("--version").stdout.split()
    assert (name, Version(version)) == (project["name"], Version(project["version"]))


FAULTY_SETTINGS = """
from crawler.settings import *
from crawler.content.changes import snapshot as changes

changes.find_side_boxes = None
"""


def test_a_fault_in_change_detection_does_not_cost_a_page_its_links(web, cli, monkeypatch):
    (cli.folder / "faulty.py").write_text(FAULTY_SETTINGS)
    monkeypatch.setenv("SCRAPY_SETTINGS_MODULE", "faulty")
    site = web.site(tree(4))
    assert "TypeError" in cli.crawl(site.url("/0"), status=1).stderr
    assert sorted(site.fetched) == ["/0", "/1", "/2", "/3"]
