"""Feeds that another run, or someone else, touches while a crawl writes them."""

import asyncio
import json
import os
import threading

import pytest

from crawler.feeds.claims import FeedInUse
from crawler.feeds.storage import FeedLost, LocalFeedStorage
from tests.feeds.test_flush import Crawl, without_a_reactor  # noqa: F401
from tests.support.runs import NO_WAITING
from tests.support.web import page

LINES, REPLACING = {"format": "jsonl"}, {"format": "jsonl", "overwrite": True}


@pytest.fixture
def live(cli, web):
    """A crawl with `-O pages.jsonl` that has written one page, and waits for the other until the event is set."""
    go_on = threading.Event()
    site = web.site({"/": page("home", "/last"), "/last": lambda visit: go_on.wait(60) and page("last")})
    run = cli.start("crawl", "web", "-O", "pages.jsonl", seeds=site.url(), **NO_WAITING)
    run.feed = cli.folder / "pages.jsonl"
    yield run.until(lambda: run.items), go_on
    go_on.set()


def test_a_live_feed_can_be_added_to_but_not_replaced(cli, web, live):
    run, go_on = live
    other = {"seeds": web.site({"/": page("other")}).url(), "CRAWL_NAME": "other"} | NO_WAITING
    (cli.folder / "alias.jsonl").symlink_to("pages.jsonl")
    [line] = cli.run("crawl", "web", "-O", "pages.jsonl", status=2, **other).stderr.splitlines()
    assert "another run is writing it. Name another file" in line and not (cli.folder / "crawl/other").exists()
    assert "another run" in cli.run("export", "-O", "alias.jsonl", status=2).stderr
    cli.run("crawl", "web", "-o", "pages.jsonl", **other)
    go_on.set()
    assert [item["title"] for item in run.wait().items] == ["home", "other", "last"]
    assert not list(cli.folder.glob(".*.lock"))


def test_a_crawl_whose_feed_is_deleted_stops_and_says_how_to_get_it_back(cli, live):
    run, _ = live
    run.feed.unlink()
    assert "pages.jsonl was deleted while in use" in run.wait(1).stderr and "No page is lost" not in run.stderr
    (cli.folder / ".pages.jsonl.lock").touch()  # as a killed run leaves it
    cli.run("export", "-O", "pages.jsonl")
    assert [item["title"] for item in run.items] == ["home"]


@pytest.mark.parametrize(
    ("first", "second", "is_shared"),
    [
        (LINES, LINES, True),
        ({"format": "csv", "overwrite": True}, {"format": "csv"}, True),
        (LINES, REPLACING, False),
        ({"format": "json"}, {"format": "json"}, False),
        ({"format": "xml"}, LINES, False),
        (LINES, LINES | {"postprocessing": ["scrapy.extensions.postprocessing.GzipPlugin"]}, False),
    ],
)
def test_only_lines_are_shared(tmp_path, first, second, is_shared):
    one, two = (LocalFeedStorage(str(tmp_path / "feed"), feed_options=options) for options in (first, second))
    file = one.open(None)
    file.write(b"{}\n")
    file.flush()
    if is_shared:
        two.store(two.open(None))
    else:
        with pytest.raises(FeedInUse):
            two.open(None)
    one.store(file)
    assert (tmp_path / "feed").read_bytes() == b"{}\n"
    two.store(two.open(None))
    assert os.listdir(tmp_path) == ["feed"]


def replace(path):
    path.with_name("new").write_text("mine")
    path.with_name("new").replace(path)


@pytest.mark.parametrize("feed_format", ["jsonlines", "json"])
@pytest.mark.parametrize(
    ("fate", "harm"), [("deleted", os.unlink), ("replaced", replace), ("emptied", lambda path: os.truncate(path, 0))]
)
def test_harm_just_before_the_end_is_noticed(tmp_path, feed_format, fate, harm):
    async def crawl_with_harm():
        crawl = Crawl(tmp_path / "feed", format=feed_format)
        await crawl.scrape({"a": "some text"})
        crawl.feeds.flush()
        harm(tmp_path / "feed")
        await crawl.close()
        crawl.feeds.flush()

    with pytest.raises(FeedLost, match=fate):
        asyncio.run(crawl_with_harm())


def test_a_moved_feed_keeps_its_items(tmp_path, caplog):
    async def crawl_with_move():
        crawl = Crawl(tmp_path / "feed")
        await crawl.scrape({"a": 1})
        (tmp_path / "feed").rename(tmp_path / "moved")
        crawl.feeds.flush()
        await crawl.close()
        crawl.feeds.flush()

    asyncio.run(crawl_with_move())
    assert json.loads((tmp_path / "moved").read_text()) == {"a": 1} and caplog.text.count("was moved") == 1
