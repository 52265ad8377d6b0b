"""What a worker shows while it runs, and when it ends."""

import contextlib
import os
import pty
import re
import threading

import msgspec

from crawler.extensions.throughput import Throughput
from crawler.frontier.state.activity import seconds_left
from crawler.frontier.state.outbox import Outbox
from crawler.model import Status
from crawler.operate.dashboard.chart import read_chart
from crawler.operate.terminal import show, show_json
from crawler.store.base import SiteSummary
from crawler.store.batch import Batch
from crawler.store.sqlite import SqliteStore
from tests.support.web import file, page, tree


def test_a_terminal_gets_a_live_display_with_the_log_above_it(web, cli):
    site = web.site(tree(5))
    ours, theirs = pty.openpty()
    shown = bytearray()

    def read():
        with contextlib.suppress(OSError):
            while data := os.read(ours, 65536):
                shown.extend(data)

    def text():
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", shown.decode(errors="replace"))

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    popen = {"stderr": theirs, "env": {"TERM": "xterm", "COLUMNS": "200"}}
    run = cli.start_crawl("[bold]nonsense", site.url("/0"), continuous="true", popen=popen)
    os.close(theirs)
    run.until(lambda: "Waiting for the next visit" in text() and "6 fetched   0 queued   0 failed" in text())
    run.interrupt()
    reader.join(60)
    os.close(ours)
    assert "Crawling web" in text() and site.host in text()
    assert "not a URL: [bold]nonsense" in text()
    assert "Crawling" not in text().partition("5 pages fetched")[2] and "Archive:" in text()


def test_a_run_that_fetched_only_a_sitemap_says_that_it_worked(web, cli):
    site = web.site({"/map.xml": file('<?xml version="1.0"?><urlset></urlset>', "text/xml")})
    said = cli.crawl(site.url("/map.xml")).stderr
    assert "Finished" in said and "Nothing is left" not in said and "\x1b" not in said
    assert "Nothing is left to do" in cli.crawl().stderr


def test_without_a_terminal_a_long_delay_is_named(web, cli):
    site = web.site({"/robots.txt": file("User-agent: *\nCrawl-delay: 200"), "/": page("home")})
    run = cli.start_crawl(site.url())
    run.until(lambda: "Waiting for a site's delay" in run.stderr).interrupt()
    assert run.stderr.count("Waiting for") == 1


def test_the_slowest_sites_backlog_bounds_the_estimate():
    slow = SiteSummary("slow.example", {Status.QUEUED: 50}, None, 0.0, 10.0, False, None)
    assert seconds_left(1000, 100.0, [slow]) == 500
    assert seconds_left(1000, 100.0, [slow._replace(resting=True)]) == 10
    assert seconds_left(1000, 0.0, [slow]) is None


def test_the_chart_adds_up_workers_and_widens_to_the_whole_crawl(tmp_path):
    with contextlib.closing(SqliteStore(tmp_path / "frontier.sqlite")) as store:
        assert not read_chart(store, None, live=False).columns
        outbox, batch = Outbox(), Batch()
        workers, outbox.tallies["pages"] = [Throughput(outbox), Throughput(outbox)], 3
        for second in range(7200):
            for worker in workers:
                worker.take(3_600_000 + second, last=second == 7199)
        outbox.drain(batch)
        store.sync(batch)
        whole, recent = read_chart(store, None, live=False), read_chart(store, "recent", live=False)
    assert (whole.span, len(whole.columns), {column.pages for column in whole.columns}) == ("day", 120, {6})
    assert recent.columns[-1].pages == recent.top == 6


def test_crawled_text_cannot_steer_the_terminal(capsys):
    text = "a\x1b[2J\x9b\u202eb\nc"
    show([text])
    line = capsys.readouterr().out
    show_json(text)
    quoted = capsys.readouterr().out
    assert line[:-1].isprintable() and quoted[:-1].isprintable()
    assert msgspec.json.decode(quoted) == text


def test_another_spider_gets_progress_lines_and_its_urls_are_explained(web, cli, operator):
    site = web.site(tree(500))
    (cli.folder / "shop.py").write_text(
        "import scrapy\n"
        "class Shop(scrapy.Spider):\n"
        f"    name, start_urls = 'shop', [{site.url('/0')!r}]\n"
        "    def parse(self, response):\n"
        "        yield from response.follow_all(css='a')\n"
    )
    run = cli.start("runspider", "shop.py", DOWNLOAD_DELAY=0.5)
    run.until(lambda: re.search(r"Progress: \d+ fetched, .* pages/s", run.stderr) and len(site.fetched) > 1).interrupt()
    assert "-s CRAWL_NAME= can name shop" in operator("status", status=2)
    cli.settings["CRAWL_NAME"] = "shop"
    assert operator.json("explain", site.url("/0"))["state"] == "fetched"
    assert operator.json("explain", site.url("/1"))["linked_from"] == [site.url("/0")]
