import json
import random
import resource
from pathlib import Path

import pytest

from crawler.spiders.arguments import StoppedEarly, WebArguments
from tests.support.stored import config_of
from tests.support.warcs import archived
from tests.support.web import Answer, file, page, tree


def test_output_then_links_then_acknowledgement(web, cli):
    """Killed at any moment, a crawl loses no page from its feed or its archive."""
    sites = [web.site(tree(120)) for _ in range(4)]
    feed = cli.folder / "pages.jsonl"

    def start():
        values = {"DOWNLOAD_DELAY": 0.005, "POLITENESS_LATENCY_FACTOR": 0, "FRONTIER_LEASE_SECONDS": 5}
        return cli.start("crawl", "web", "-o", feed, seeds=",".join(site.url("/0") for site in sites), **values)

    for count in 40, 170, 300:
        start().until(lambda count=count: sum(len(site.visits) for site in sites) >= count).kill()
    with feed.open("ab") as torn:
        torn.write(b'{"url": "http://cut')
    with max(cli.folder.rglob("*.warc.gz")).open("ab") as torn:
        torn.write(b"\x1f\x8b\x08\x00cut")
    start().wait()

    wanted = {site.url(path) for site in sites for path in site.pages}
    assert {json.loads(line)["url"] for line in feed.read_bytes().splitlines()} == wanted
    assert {url for kind, url, _ in archived(cli.folder) if kind == "response"} >= wanted


def test_one_ctrl_c_stops_without_waiting_for_a_slow_reply(web, cli):
    site = web.site({"/": page("home", "/slow"), "/slow": Answer(page("slow"), wait=600)})
    first = cli.start_crawl(site.url(), DOWNLOAD_TIMEOUT=900).until(lambda: "/slow" in site.fetched).interrupt()
    assert list(first.pages) == [site.url()]
    assert "run the same command to carry on" in first.stderr
    site.pages["/slow"] = page("slow")
    assert list(cli.crawl(site.url(), FRONTIER_LEASE_SECONDS=900).pages) == [site.url("/slow")]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_a_feed_that_cannot_be_written_stops_the_crawl_and_loses_nothing(web, cli):
    site = web.site(tree(10))
    run = cli.run("crawl", "web", "-o", "/dev/full:jsonl", seeds=site.url("/0"), DOWNLOAD_DELAY=0, status=1)
    assert "No space left" in run.stderr and "Traceback" not in run.stderr
    assert len(cli.crawl(site.url("/0")).pages) == 10


def test_an_archive_that_cannot_grow_stops_the_crawl_and_loses_nothing(web, cli):
    site = web.site(tree(6))
    site.pages["/4"] = file(random.Random(0).randbytes(3_000_000), "application/octet-stream")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    run = cli.crawl(site.url("/0"), popen={"preexec_fn": limit_files}, status=1)
    assert "No page is lost" in run.stderr and "Traceback" not in run.stderr
    cli.crawl(site.url("/0"))
    assert {url for kind, url, _ in archived(cli.folder) if kind == "response"} >= set(map(site.url, site.pages))


def test_a_stop_does_not_wait_for_the_end_of_a_long_seed_file(cli):
    plan = WebArguments(seeds="a.test,b.test").plan(config_of(cli), is_stopped=lambda: True)
    with pytest.raises(StoppedEarly):
        list(plan.seeds())
