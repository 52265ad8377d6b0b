"""A spider's runs with other arguments keep apart, and a run that resumes keeps the earlier items."""

import csv
import json
import shutil
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from scrapy.settings import Settings

from crawler.config import Config
from crawler.config.defaults import apply_defaults
from crawler.errors import InputError
from crawler.frontier.jobs import attribute_hashes, place_job
from crawler.operate.choosing import choose_job
from crawler.store.opening import sqlite_path
from crawler.store.sqlite import SqliteStore
from tests.support.project import THEIR_PROJECT
from tests.support.web import page

SPIDER = """
import scrapy

class Stock(scrapy.Spider):
    name = "stock"
    custom_settings = {"DOWNLOAD_DELAY": 0, "POLITENESS_LATENCY_FACTOR": 0, "CONCURRENT_REQUESTS": 1}

    def __init__(self, home, category, **others):
        self._urls = [f"{home}{category}/{n}" for n in range(12)]

    async def start(self):
        for url in self._urls:
            yield scrapy.Request(url)

    def parse(self, response):
        yield {"url": response.url}
"""


class Options:
    def __init__(self, size):
        self.size = size


@pytest.fixture
def config(tmp_path):
    settings = Settings({"CRAWL_DIR": str(tmp_path / "crawl")})
    apply_defaults(settings, "shop")
    return Config.from_settings(settings)


def place(config, jobdir=None, **arguments):
    placement = place_job(config, SimpleNamespace(**arguments), arguments, jobdir)
    SqliteStore(config.crawl_dir / placement.name / sqlite_path(config).name).close()
    return placement


def test_jobs_keep_apart_and_a_resumed_one_keeps_its_feeds(web, cli):
    site = web.site(lambda visit: page(visit.path))
    (cli.folder / "stock.py").write_text(SPIDER)

    def run(category, *words):
        arguments = [f"-ahome={site.url()}", f"-acategory={category}", "-apassword=hunter2"]
        argv = [sys.executable, "-m", "scrapy", "runspider", "stock.py", *arguments, *words]
        return cli.spawn(*argv, env=THEIR_PROJECT).wait()

    def read(name):
        return (cli.folder / name).read_text()

    def urls(items):
        return sorted(item["url"] for item in items)

    pens, ink = (sorted(site.url(f"/{category}/{n}") for n in range(12)) for category in ("pens", "ink"))
    feeds = [f"-Opens.{kind}" for kind in ("jsonl", "csv", "json", "xml")]
    run("pens", *feeds, "-a_job=1", "-sCLOSESPIDER_PAGECOUNT=3")
    assert "Resuming" not in run("ink", "-Oink.jsonl").stderr
    assert urls(map(json.loads, read("ink.jsonl").splitlines())) == ink
    status = cli.run("status", "--json", CRAWL_NAME="stock", category="pens").stdout
    listing = cli.run("status", status=2, CRAWL_NAME="stock").stderr
    assert "has 2 jobs" in listing and json.loads(status)["crawl"] in listing

    (cli.folder / "other.jsonl").write_text("stale\n")
    resumed = run("pens", *feeds, "-Oother.jsonl", "-a_job=2")
    assert "Resuming" in resumed.stderr and "SCHEDULER_FLUSH_ON_START" in resumed.stderr
    assert urls(map(json.loads, read("pens.jsonl").splitlines())) == pens
    assert urls(csv.DictReader(read("pens.csv").splitlines())) == pens
    assert urls(json.loads(read("pens.json"))) == pens and not (cli.folder / "pens.part2.json").exists()
    assert (read("pens.xml") + read("pens.part2.xml")).count("<item>") == 12
    assert "Feed:     pens.json\n" in resumed.stderr and "Traceback" not in resumed.stderr
    assert "stale" not in read("other.jsonl")

    run("pens", *feeds)
    assert urls(map(json.loads, read("pens.jsonl").splitlines())) == pens
    assert not [path for path in cli.folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ({"a": "1", "b": "2"}, {"b": "2", "a": "1", "_job": "7"}, True),
        ({"a": {"x": 1, "y": {2, 3}}}, {"a": {"y": {3, 2}, "x": 1}}, True),
        ({"a": Options(1)}, {"a": Options(1)}, True),
        ({"a": Options(1)}, {"a": Options(2)}, False),
        ({"a": [1, 2]}, {"a": [2, 1]}, False),
        ({}, {"a": ""}, False),
    ],
)
def test_what_makes_a_job(config, first, second, is_same):
    assert (place(config, **first).name == place(config, **second).name) == is_same


def test_a_jobdir_is_a_job_and_deleting_it_starts_over(config, tmp_path):
    first = place(config, str(tmp_path / "one"))
    assert first == place(config, str(tmp_path / "one")) != place(config, str(tmp_path / "two"))
    assert place(config).name == "shop" != first.name
    shutil.rmtree(tmp_path / "one")
    assert place(config, str(tmp_path / "one")).starts_over


def test_a_crawl_under_the_bare_name_goes_to_the_job_with_its_arguments(config):
    with closing(SqliteStore(sqlite_path(config))) as store:
        store.set_meta({"arguments": json.dumps(attribute_hashes(SimpleNamespace(category="pens")))})
    ink = place(config, category="ink")
    assert ink.name != "shop" and "CRAWL_NAME=shop" in ink.note
    assert place(config).name != "shop"
    (config.crawl_dir / "shop-default" / "job.json").unlink()
    assert place_job(config, SimpleNamespace(category="all"), {}, None).name != "shop"  # a default is no match
    assert place(config, category="pens").name == place(config, category="pens").name == "shop"


def test_a_command_refuses_a_crawl_that_had_other_arguments(config):
    with closing(SqliteStore(sqlite_path(config))) as store:
        store.set_meta({"arguments": json.dumps(attribute_hashes(SimpleNamespace(category="pens")))})
    assert choose_job(config, {"category": "pens", "deny": "x"}, None) == config
    with pytest.raises(InputError, match="a different category"):
        choose_job(config, {"category": "ink"}, None)


def test_a_command_needs_only_what_tells_a_job_from_the_others(config):
    pens = place(config, category="pens", page="1").name
    assert choose_job(config, {}, None).crawl_name == pens
    ink = place(config, category="ink", page="1").name
    assert choose_job(config, {"category": "ink"}, None).crawl_name == ink
    for arguments in {"page": "1"}, {"category": "nibs"}:
        with pytest.raises(InputError) as refusal:
            choose_job(config, arguments, None)
        assert pens in str(refusal.value) and ink in str(refusal.value)
