"""The shipped configuration on a real scrapyd and a real Redis."""

import base64
import json
import sys
import threading
import time
import urllib.request
import zipfile
from urllib.parse import urlencode

import pytest

from tests.support.redis import RedisServer, free_ports
from tests.support.runs import ROOT
from tests.support.web import page

PASSWORD = "long-and-secret"


class Scrapyd:
    def __init__(self, cli, redis_url):
        [port] = free_ports(1)
        self.url = f"http://127.0.0.1:{port}/"
        # Two jobs at once, however few cores there are.
        (cli.folder / "scrapyd.conf").write_text((ROOT / "deploy/scrapyd.conf").read_text() + "max_proc = 2\n")
        # Without the project on the path, so that jobs can only run from the egg.
        env = {"PYTHONPATH": "", "CRAWLER_REDIS_URL": redis_url, "SCRAPYD_HTTP_PORT": str(port)}
        self.run = cli.spawn(
            sys.executable, "-m", "scrapyd", env=env | {"SCRAPYD_USERNAME": "u", "SCRAPYD_PASSWORD": "p"}
        )
        self.run.until(lambda: "Launcher" in self.run.stdout + self.run.stderr)

    def call(self, name, *fields, post=True):
        query = urlencode([("project", "crawler"), *fields])
        url, data = (f"{self.url}{name}.json", query.encode()) if post else (f"{self.url}{name}.json?{query}", None)
        request = urllib.request.Request(url, data, {"Authorization": "Basic " + base64.b64encode(b"u:p").decode()})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            answer = json.load(reply)
        assert answer["status"] == "ok", answer
        return answer

    def has_finished(self, job):
        return self.call("status", ("job", job), post=False)["currstate"] == "finished"


@pytest.fixture
def egg(cli):
    cli.spawn(sys.executable, ROOT / "deploy/build_egg.py", cli.folder / "crawler.egg").wait()
    return cli.folder / "crawler.egg"


def test_the_egg_holds_every_data_file(egg):
    files = {path.relative_to(ROOT).as_posix() for path in (ROOT / "crawler").rglob("*.*") if path.suffix != ".pyc"}
    assert any(name.endswith(".lua") for name in files)
    assert files <= set(zipfile.ZipFile(egg).namelist())
    sources = {path: path.read_text() for path in (ROOT / "crawler").rglob("*.py")}
    assert [path for path, text in sources.items() if "__file__" in text] == [], "there are no paths inside an egg"


def test_two_jobs_share_a_crawl_and_end_when_cancelled(cli, web, egg):
    cancelled = threading.Event()

    def endless(visit):
        if visit.path[1:].isdigit():
            return page((visit.headers["host"], visit.path), f"/{int(visit.path[1:]) + 1}")
        return cancelled.wait(300) and "late" if visit.path == "/slow" else None

    sites = [web.site(endless) for _ in range(8)]
    slow = web.site(endless)
    seeds = ",".join([*(site.url("/0") for site in sites), slow.url("/slow")])
    with RedisServer(password=PASSWORD) as redis:
        scrapyd = Scrapyd(cli, redis.url)
        target = (ROOT / "scrapy.cfg").read_text().replace("http://127.0.0.1:6800/", scrapyd.url)
        (client := cli.folder / "client").mkdir()
        (client / "scrapy.cfg").write_text(target + "username = u\npassword = p\n")
        deployed = cli.spawn(sys.executable, "-m", "scrapyd_client.deploy", "--egg", egg, cwd=client).wait()
        assert json.loads(deployed.stdout)["status"] == "ok", deployed.stdout

        fields = [
            ("spider", "web"),
            ("seeds", seeds),
            ("setting", "DOWNLOAD_DELAY=0.1"),
            ("setting", "DOWNLOAD_TIMEOUT=300"),
        ]
        jobs = [scrapyd.call("schedule", *fields)["jobid"] for _ in range(2)]
        feeds = [cli.folder / f"var/items/crawler/web/{job}.jl" for job in jobs]
        scrapyd.run.until(lambda: slow.fetched and all(feed.exists() and feed.stat().st_size for feed in feeds))

        began = time.monotonic()
        for job in jobs:
            scrapyd.call("cancel", ("job", job))
        scrapyd.run.until(lambda: all(map(scrapyd.has_finished, jobs)))
        print(f"Both jobs ended {time.monotonic() - began:.1f} s after being cancelled")
        cancelled.set()

    urls = [json.loads(line)["url"] for feed in feeds for line in feed.read_text().splitlines()]
    assert len(urls) == len(set(urls)) and all(len(site.fetched) == len(set(site.fetched)) for site in sites)
    assert min(gap for site in sites for gap in site.gaps) >= 0.095
    logs = "".join(path.read_text() for path in cli.folder.rglob("*.log")) + scrapyd.run.stdout + scrapyd.run.stderr
    assert "Traceback" not in logs and PASSWORD not in logs
    assert logs.count("Stopped (shutdown)") == 2
