import asyncio
import errno
import functools
import io
import os
import sys

import pytest
from scrapy import Spider, signals
from scrapy.crawler import Crawler

from crawler.errors import InputError
from crawler.feeds.checks import check_feeds, configured_feeds
from crawler.feeds.flush import FeedFlusher

needs_dev_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")


class RefusingStorage:
    def __init__(self, uri, *, feed_options=None):
        pass

    def open(self, spider):
        return io.BytesIO()

    def store(self, file):
        raise RuntimeError("refused")


class Crawl:
    """Scrapy's own feed extension, driven by its signals."""

    def __init__(self, uri, **options):
        local = "crawler.feeds.storage.LocalFeedStorage"
        self.crawler = Crawler(
            Spider,
            {
                "TWISTED_REACTOR_ENABLED": False,
                "EXTENSIONS_BASE": {"scrapy.extensions.feedexport.FeedExporter": 0},
                "FEEDS": {str(uri): {"format": "jsonlines", **options}} if uri else {},
                "FEED_STORAGES": {"": local, "file": local, "refusing": RefusingStorage},
                "FEED_EXPORTERS": {"jsonlines": "crawler.feeds.exporters.JsonLinesExporter"},
            },
        )
        self.crawler.spider = Spider.from_crawler(self.crawler, "test")
        self.feeds = FeedFlusher(self.crawler)
        self.crawler._apply_settings()

    def check_feeds(self):
        check_feeds(self.crawler, configured_feeds(self.crawler.settings))

    async def send(self, signal, **arguments):
        await self.crawler.signals.send_catch_log_async(signal, spider=self.crawler.spider, **arguments)

    async def scrape(self, *items):
        await self.send(signals.spider_opened)
        for item in items:
            self.crawler.signals.send_catch_log(signals.item_scraped, item=item, spider=self.crawler.spider)

    async def close(self):
        await self.send(signals.spider_closed, reason="finished")


@pytest.fixture(autouse=True)
def without_a_reactor(monkeypatch):
    """Other tests in this process may have installed one."""
    monkeypatch.delitem(sys.modules, "twisted.internet.reactor", raising=False)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))


def in_a_loop(test):
    return functools.wraps(test)(lambda **arguments: asyncio.run(test(**arguments)))


@in_a_loop
async def test_flush_puts_every_item_in_the_file_once(tmp_path):
    crawl = Crawl(tmp_path / "%(name)s.jsonl")
    crawl.check_feeds()
    await crawl.scrape({"a": 1}, {"a": object()}, {"a": 2})
    crawl.feeds.flush()
    crawl.feeds.sync()
    assert (tmp_path / "test.jsonl").read_bytes() == b'{"a": 1}\n{"a": 2}\n'
    await crawl.close()
    crawl.feeds.flush()
    crawl.feeds.sync()
    assert crawl.feeds.paths() == [str(tmp_path / "test.jsonl")]


@in_a_loop
async def test_flush_reaches_a_batch_that_is_waiting_to_be_closed(tmp_path):
    crawl = Crawl(tmp_path / "%(batch_id)d.jsonl", batch_item_count=1)
    await crawl.scrape({"a": 1}, {"a": 2})
    crawl.feeds.flush()
    assert [(tmp_path / f"{number}.jsonl").read_bytes() for number in (1, 2)] == [b'{"a": 1}\n', b'{"a": 2}\n']
    await crawl.close()
    assert crawl.feeds.paths() == [str(tmp_path / "1.jsonl"), str(tmp_path / "2.jsonl")]


@in_a_loop
async def test_flush_reaches_standard_output(monkeypatch):
    output = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BufferedWriter(output)))
    crawl = Crawl("stdout:")
    await crawl.scrape({"a": 1})
    crawl.feeds.flush()
    assert output.getvalue() == b'{"a": 1}\n'


@needs_dev_full
@pytest.mark.parametrize("feed_format", ["jsonlines", "json"])
@pytest.mark.parametrize("fails_in", ["write", "flush", "close"])
@in_a_loop
async def test_a_full_disk_is_never_forgotten(feed_format, fails_in):
    crawl = Crawl("/dev/full", format=feed_format)
    await crawl.scrape({"a": "x" * (300_000 if fails_in == "write" else 1)})
    if fails_in == "close":
        await crawl.close()
    for _ in range(2):
        with pytest.raises(OSError, match="feed") as failure:
            crawl.feeds.flush()
        assert failure.value.errno == errno.ENOSPC


@in_a_loop
async def test_a_remote_failure_is_reported_without_credentials():
    crawl = Crawl("refusing://me:se@cret@example.com/pages?token=secret")
    await crawl.scrape({"a": 1})
    await crawl.close()
    with pytest.raises(OSError, match=r"feed refusing://example\.com/pages: "):
        crawl.feeds.flush()
    assert crawl.feeds.paths() == ["refusing://example.com/pages"]


@in_a_loop
async def test_a_crawl_may_have_no_feed():
    crawl = Crawl(None)
    crawl.check_feeds()
    await crawl.scrape({"a": 1})
    crawl.feeds.flush()
    assert crawl.feeds.paths() == []


@pytest.mark.parametrize(
    ("uri", "options", "cause"),
    [
        ("pages", {"format": "yaml"}, "unknown format 'yaml'"),
        ("gopher://me:secret@example.com/", {}, "feed gopher://example.com/: unknown scheme 'gopher'"),
        (".", {}, "it is a folder"),
        ("taken/deep/pages.jsonl", {}, "taken is not a folder"),
        ("pages.jsonl", {"encoding": "runes"}, "unknown encoding"),
        ("pages.jsonl", {"batch_item_count": 5}, "batch_id"),
        ("%(absent)s.jsonl", {}, "no attribute 'absent'"),
    ],
)
@in_a_loop
async def test_check_names_what_is_wrong(tmp_path, monkeypatch, uri, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match=cause):
        Crawl(uri, **options).check_feeds()
    assert os.listdir() == ["taken"]
