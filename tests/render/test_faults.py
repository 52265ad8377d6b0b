"""Pages that misbehave, and processes that die."""

import os
import signal
import threading
import time
from pathlib import Path

import playwright
import pytest

from tests.render.apps import app, processes_of, showing
from tests.support.project import run_spider
from tests.support.web import Answer, tree, words

LOOP = app("await get('/looping'); while (true) {}", body="<p>as it was sent</p>")
WAITS_FOR_EVER = """
import asyncio

import scrapy

class Waits(scrapy.Spider):
    name = "waits"

    async def start(self):
        yield scrapy.Request(self.home, meta={"playwright": True, "playwright_include_page": True})

    async def parse(self, response):
        page = response.meta["playwright_page"]
        waits = [page.wait_for_event("popup", timeout=0), page.context.wait_for_event("page", timeout=0)]
        ends = await asyncio.gather(*waits, page.evaluate("get('/api')"), return_exceptions=True)
        yield {"ends": [type(end).__name__ for end in ends[:2]]}
"""


def process(cli, mark):
    [found] = (pid for pid, line in processes_of(cli.folder).items() if mark in line and "--type=" not in line)
    return found


@pytest.mark.slow
def test_a_page_that_loops_leaks_or_leaves_costs_only_itself(web, cli):
    bad = {
        "/loops": LOOP,
        "/leaks": app("const kept = []; while (true) kept.push(new Array(1e6).fill(1.5))"),
        "/blank": app("location = 'about:blank'"),
        "/reloads": app("show('again'); location.reload()"),
    }
    sites = {path: web.site({path: body, "/good": showing(path)}) for path, body in bad.items()}
    seeds = [site.url(each) for path, site in sites.items() for each in (path, "/good")]
    cli.settings |= {"PLAYWRIGHT_LAUNCH_OPTIONS": {"args": ["--js-flags=--max-old-space-size=64"]}, "RENDER": True}
    run = cli.crawl(*seeds, DOWNLOAD_TIMEOUT=60, DOMAIN_SETTINGS={sites["/loops"].host: {"DOWNLOAD_TIMEOUT": 6}})
    items = {path: run.pages[site.url(path)] for path, site in sites.items()}
    for path, site in sites.items():
        assert run.pages[site.url("/good")]["text"] == words(path)
        assert site.fetched.count(path) == (3 if path == "/reloads" else 1)
    assert "did not finish within 6 s" in items["/loops"]["error"]
    assert (items["/loops"]["text"], items["/loops"]["rendered"]) == ("as it was sent", False)
    assert "crashed" in items["/leaks"]["error"]
    assert "went away" in items["/blank"]["error"]
    assert "Traceback" not in run.stderr
    run.until(lambda: not processes_of(cli.folder))


def test_a_killed_browser_or_driver_is_replaced_and_its_page_rendered_again(web, cli):
    victims = ["--remote-debugging-pipe", "run-driver"]

    def api(visit):
        if victims:
            os.kill(process(cli, victims.pop(0)), signal.SIGKILL)
        return "survived"

    site = web.site({"/": app("show(await get('/api'))"), "/api": api})
    run = cli.crawl(site.url(), RENDER=True, RETRY_TIMES=0)
    assert run.pages[site.url()]["text"] == "survived"
    assert site.fetched == ["/", "/api", "/api", "/api"]
    assert "Traceback" not in run.stderr and "ERROR" not in run.stderr
    run.until(lambda: not processes_of(cli.folder))


@pytest.mark.slow
def test_a_driver_is_replaced_quietly_though_it_is_written_to_before_its_death_is_known(web, cli):
    # Its output outlives its input by a second, where chance would give a few milliseconds.
    node = cli.folder / "node"
    node.write_text(
        "#!/bin/sh\n"
        'sh -c "while kill -0 $$; do sleep 0.05; done; sleep 1" </dev/null 2>/dev/null &\n'
        f'exec "{Path(playwright.__file__).parent}/driver/node" "$@"\n'
    )
    node.chmod(0o755)

    def api(visit):
        if site.fetched.count("/api") == 1:
            os.kill(process(cli, "run-driver"), signal.SIGKILL)
            time.sleep(0.2)
        return "survived"

    site = web.site({"/": app("show(await get('/api'))"), "/api": api})
    run = cli.crawl(site.url(), RENDER=True, RETRY_TIMES=0, popen={"env": {"PLAYWRIGHT_NODEJS_PATH": str(node)}})
    assert run.pages[site.url()]["text"] == "survived"
    assert site.fetched == ["/", "/api", "/api"]
    assert "Traceback" not in run.stderr and "ERROR" not in run.stderr
    run.until(lambda: not processes_of(cli.folder))


@pytest.mark.slow
def test_a_callback_stops_waiting_for_an_event_when_the_driver_dies(web, cli):
    def api(visit):
        os.kill(process(cli, "run-driver"), signal.SIGKILL)
        return "too late"

    site = web.site({"/": showing("page"), "/api": api})
    (cli.folder / "waits.py").write_text(WAITS_FOR_EVER)
    run = run_spider(cli, "waits.py", command=["runspider"], home=site.url())
    assert run.items == [{"ends": ["TargetClosedError"] * 2}]
    assert "Traceback" not in run.stderr and "ERROR" not in run.stderr
    run.until(lambda: not processes_of(cli.folder))


@pytest.mark.slow
@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_no_process_outlives_a_killed_crawl(web, cli, kill):
    site = web.site({"/": LOOP})
    run = cli.start_crawl(site.url(), RENDER=True).until(lambda: "/looping" in site.fetched)
    assert len(processes_of(cli.folder)) > 3
    kill(run.process.pid, signal.SIGKILL)
    # The zygote's children do not all work in the folder, but none of them outlives it.
    cli.spawn("sleep", 100, cwd="/").until(lambda: not processes_of(cli.folder))


@pytest.mark.slow
def test_rendering_starves_no_plain_fetch_and_an_interrupted_page_stays_queued(web, cli):
    release = threading.Event()

    def api(visit):
        release.wait(90)
        return "done"

    apps = [web.site({"/": app("show(await get('/api'))"), "/api": api}) for _ in range(3)]
    pages = tree(10)

    def after_rendering_began(visit):
        run.until(lambda: any("/api" in site.fetched for site in apps))
        return pages["/0"]

    plain = web.site(pages | {"/0": after_rendering_began})
    settings = {"RENDER_DOMAINS": ",".join(site.host for site in apps), "DOWNLOAD_TIMEOUT": 80}
    seeds = [*(site.url() for site in apps), plain.url("/0")]
    run = cli.start_crawl(*seeds, CONCURRENT_REQUESTS=2, RENDER_CONCURRENCY=1, **settings)
    run.until(lambda: len(plain.fetched) == 10 and all(site.fetched for site in apps))
    assert sum("/api" in site.fetched for site in apps) == 1
    os.killpg(run.process.pid, signal.SIGINT)
    assert not any(item["url"] == site.url() for item in run.wait().items for site in apps)
    assert "Traceback" not in run.stderr
    run.until(lambda: not processes_of(cli.folder))
    release.set()
    again = cli.crawl(*seeds, **settings)
    assert [again.pages[site.url()]["text"] for site in apps] == ["done"] * 3


def test_a_revisit_sees_what_changed_behind_an_unchanged_shell(web, cli):
    shell = app("show(await get('/api'))")
    site = web.site({"/api": words("before")})
    site.pages["/"] = lambda visit: Answer(shell, 304 if "if-none-match" in visit.headers else 200, {"ETag": '"1"'})
    settings = {"RECRAWL_INITIAL_INTERVAL": 0.01, "RECRAWL_MIN_INTERVAL": 0.01, "RECRAWL_MAX_INTERVAL": 0.01}
    cli.crawl(site.url(), **settings)
    run = cli.start_crawl(site.url(), RENDER=True, RECRAWL_CONTINUOUS=True, **settings)
    run.until(lambda: run.items)
    site.pages["/api"] = words("after")
    run.until(lambda: len(run.items) == 2).interrupt()
    assert [(item["change"], item["text"]) for item in run.items] == [
        ("changed", words(n)) for n in ("before", "after")
    ]
