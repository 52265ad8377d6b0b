"""`scrapy workers`, with real processes."""

import json
import os
import signal
import subprocess
import threading
import time

import pytest

from crawler.operate.workers.feeds import own_feeds
from tests.support.redis import wait_until
from tests.support.runs import NO_WAITING
from tests.support.web import page, tree


def start(cli, sites, *words, **values):
    seeds = ",".join(site.url("/0") for site in sites)
    return cli.start("workers", "-n", "2", "web", *words, seeds=seeds, **NO_WAITING | values)


def living(pids=(), parent=None):
    table = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,stat="], capture_output=True, text=True, check=True).stdout
    rows = [(int(pid), int(ppid), state) for pid, ppid, state in map(str.split, table.splitlines())]
    return sorted(pid for pid, ppid, state in rows if (pid in pids or ppid == parent) and not state.startswith("Z"))


def urls(path):
    return [json.loads(line)["url"] for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []


def chains(web, ends):
    """Sites whose pages each lead to one more, until `ends` is set."""

    def answer(visit):
        if visit.path[1:].isdigit():
            return page((visit.headers["host"], visit.path), *[f"/{int(visit.path[1:]) + 1}"] * (not ends.is_set()))
        return None

    return [web.site(answer) for _ in range(6)]


def test_a_killed_worker_is_restarted_without_starting_anything_over(either_cli, web):
    cli, ends = either_cli, threading.Event()
    sites, feeds = chains(web, ends), [cli.folder / "out-1.jsonl", cli.folder / "out-2.jsonl"]
    for feed in feeds:
        feed.write_text('{"url": "old"}\n')
    run = start(cli, sites, "-O", "out.jsonl", fresh="true", DOWNLOAD_DELAY=0.05, FRONTIER_LEASE_SECONDS=3)
    run.until(lambda: all(len(urls(feed)) > 3 for feed in feeds))
    first, before = living(parent=run.process.pid), [urls(feed) for feed in feeds]
    os.kill(first[0], signal.SIGKILL)
    run.until(lambda: "restarting" in run.stderr)
    then = [len(urls(feed)) for feed in feeds]
    run.until(lambda: all(len(urls(feed)) > count for feed, count in zip(feeds, then, strict=True)))
    ends.set()
    run.wait()

    assert [urls(feed)[: len(old)] for feed, old in zip(feeds, before, strict=True)] == before
    assert {url for feed in feeds for url in urls(feed)} == {site.url(t) for site in sites for t in site.fetched}
    assert all(site.fetched.count("/0") == 1 for site in sites)
    assert run.stderr.count("Finished after") == 1 and "Workers:  2, with 1 restart" in run.stderr
    assert "Resuming" not in run.stderr and "Traceback" not in run.stderr


def test_the_summary_adds_up_and_fresh_starts_over_once(cli, web):
    sites = [web.site(tree(10 + n)) for n in range(4)]
    for values in {}, {"fresh": "true"}:
        run = start(cli, sites, "-O", "out.json", **values).wait()
        assert "46 pages fetched" in run.stderr
        assert sum(len(json.loads((cli.folder / f"out-{n}.json").read_text())) for n in (1, 2)) == 46
    assert [len(site.fetched) for site in sites] == [20, 22, 24, 26]


@pytest.mark.parametrize("how", ["ctrl-c", "sigterm to all", "supervisor killed"])
def test_all_stop_together(cli, web, how):
    sites = chains(web, threading.Event())
    run = start(cli, sites, "-o", "out.json", DOWNLOAD_DELAY=0.05)
    run.until(lambda: all((cli.folder / f"out-{n}.json").exists() for n in (1, 2)))
    workers = living(parent=run.process.pid)
    assert len(workers) == 2
    if how == "ctrl-c":
        os.killpg(run.process.pid, signal.SIGINT)
    elif how == "sigterm to all":
        for pid in run.process.pid, *workers:
            os.kill(pid, signal.SIGTERM)
    else:
        run.send(signal.SIGKILL)
    wait_until(lambda: not living(workers), "the workers to end")
    items = [item for n in (1, 2) for item in json.loads((cli.folder / f"out-{n}.json").read_text())]
    # A reply that is slow to come when the crawl stops is left for the next run.
    assert 0 <= sum(len(site.fetched) for site in sites) - len(items) <= len(sites)
    if how != "supervisor killed":
        assert "Stopped (shutdown)" in run.wait().stderr and f"{len(items)} pages" in run.stderr
        assert "run the same command with a new name for the feed" in run.stderr


def test_a_later_worker_s_feed_is_refused_before_the_crawl_is_touched(cli, web):
    site = web.site(tree(1))
    (cli.folder / "web-2.json").write_text("[]")
    (cli.folder / "out-2.jsonl").mkdir()
    for name, complaint in ("%(name)s.json", "Adding to web-2.json"), ("out.jsonl", "out-2.jsonl: it is a folder"):
        [line] = start(cli, [site], "-o", name).wait(2).stderr.splitlines()
        assert complaint in line
    assert not site.visits and not (cli.folder / "crawl").exists() and not list(cli.folder.glob("*-1.*"))


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["-a", "scope=sideways"], "-a scope must be"),
        (["-o", "-:jsonl"], "mix their items"),
        (["-s", 'ADDONS={"crawler.Addon": null}'], "only through the add-on"),
    ],
)
def test_bad_arguments_are_refused_once(cli, web, words, complaint):
    site = web.site(tree(1))
    [line] = start(cli, [site], *words).wait(2).stderr.splitlines()
    assert complaint in line and not site.visits


def test_a_worker_that_always_dies_is_given_up_after_growing_pauses(cli, web):
    (cli.folder / "fatal.py").write_text("import os\n\nclass Fatal:\n    def __init__(self):\n        os._exit(9)\n")
    began = time.monotonic()
    run = start(cli, [web.site(tree(1))], EXTENSIONS={"fatal.Fatal": 1}).wait(1)
    assert time.monotonic() - began > 1.5
    assert "in 0.5 s" in run.stderr and "in 1 s" in run.stderr and "3 times in a row" in run.stderr


@pytest.mark.parametrize(
    ("uri", "options", "first", "restarted"),
    [
        ("out.jsonl", {"format": "jsonl"}, "out-2.jsonl", "out-2.jsonl"),
        ("a.b/example.com.csv", {"format": "csv"}, "a.b/example.com-2.csv", "a.b/example.com-2.csv"),
        ("a.b/out", {"format": "csv"}, "a.b/out-2", "a.b/out-2"),
        ("out.json", {"format": "json"}, "out-2.json", "out-2-3.json"),
        ("o.jl.gz", {"format": "jl", "postprocessing": ["gzip"]}, "o-2.jl.gz", "o-2-3.jl.gz"),
        ("s3://a.b/%(time)s.jl", {"format": "jl"}, "s3://a.b/%(time)s-2.jl", "s3://a.b/%(time)s-2-3.jl"),
        ("%(worker)s/out.xml", {"format": "xml"}, "2/out.xml", "2-3/out.xml"),
        ("/dev/null", {"format": "jl"}, "/dev/null", "/dev/null"),
    ],
)
def test_feed_names(uri, options, first, restarted):
    assert [*own_feeds({uri: options}, 2, 1), *own_feeds({uri: options}, 2, 3)] == [first, restarted]
