"""An archive that has lost files."""

import json
import os
import shutil
from pathlib import Path

import pytest

from crawler.archive.capture import index_path
from crawler.archive.manifest import entry_path
from crawler.archive.writer import ArchiveWriter
from tests.support.archives import START, visit, write_archive
from tests.support.runs import Cli
from tests.support.web import Web, tree

A, B, C = (f"http://site.test/{name}" for name in "abc")
PAGES = 30


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    web, cli = Web(), Cli(tmp_path_factory.mktemp("crawled"))
    cli.crawl(web.site(tree(PAGES)).url("/0"), WARC_MAX_SIZE=12_000)
    web.close()
    return cli.folder / "crawl"


@pytest.fixture
def warcs(crawled, tmp_path):
    """The files of a copy of that crawl."""
    shutil.copytree(crawled, tmp_path / "crawl")
    found = sorted(tmp_path.glob("crawl/web/warc/*.warc.gz"))
    assert len(found) >= 3
    return found


def exported():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("which", [0, 1, -1])
@pytest.mark.parametrize("witness", ["manifest", "store", "index"])
def test_any_one_witness_shows_that_a_file_is_gone(tmp_path, export, warcs, which, witness):
    """Earlier releases wrote no manifest."""
    if witness != "manifest":
        shutil.rmtree(entry_path(warcs[0]).parent)
    if witness != "store":
        for path in tmp_path.glob("crawl/web/frontier.sqlite*"):
            path.unlink()
    assert export("-O", "out.jsonl")[0] == 0
    if witness != "index":
        index_path(warcs[which]).unlink()
    (tmp_path / "moved").mkdir()
    warcs[which].rename(tmp_path / "moved" / warcs[which].name)

    status, message = export("-O", "out.jsonl", WARC_UPLOAD_URI="s3://bucket/prefix")
    assert status == 1 and f"1 WARC file ({warcs[which].name})" in message and "s3://bucket/prefix" in message
    count = {"manifest": f": {PAGES - len(exported())} page", "store": f"about {PAGES - len(exported())} page"}
    assert count.get(witness, "about ") in message
    assert export("-O", "out.jsonl", "--since", "0s")[0] == 0 or witness == "index"  # which knows only seconds
    assert export("-O", "out.jsonl", "--as-of", "1d")[0] == 0
    assert export("-O", "out.jsonl", "crawl", "moved")[0] == 0 and len(exported()) == PAGES


def test_the_other_readers_say_so_too(cli, warcs):
    warcs[1].unlink()
    assert warcs[1].name in cli.run("graph", "-o", "graph.csv", status=1).stderr
    assert warcs[1].name in cli.run("search", "link").stderr
    assert warcs[1].name in cli.run("reorder", "opic").stderr


def test_a_worker_lists_the_files_of_an_earlier_release(tmp_path, export):
    first, _ = write_archive(tmp_path / "crawl", visit(A)), write_archive(tmp_path / "crawl", visit(B, at=9))
    shutil.rmtree(entry_path(first).parent)
    write_archive(tmp_path / "crawl", visit(C, at=20))
    first.unlink()
    index_path(first).unlink()
    status, message = export("-O", "out.jsonl")
    assert status == 1 and "about 1 page" in message


def test_only_the_pages_that_were_asked_for_count(tmp_path, export):
    old = write_archive(tmp_path / "crawl", visit(A, at=1), visit(B, at=2))
    new = write_archive(tmp_path / "crawl", visit(A, at=10), visit(B, at=11), visit(C, at=12))
    kept = old.read_bytes()
    old.unlink()
    assert export("-O", "out.jsonl")[0] == 0, "all its pages have later versions"
    assert ": 1 page." in export("-O", "out.jsonl", "--as-of", str(START + 1.5))[1]
    old.write_bytes(kept)
    new.unlink()
    assert ": 3 pages." in export("-O", "out.jsonl")[1] and len(exported()) == 2
    assert ": 1 page." in export("-O", "out.jsonl", "--since", str(START + 11.5))[1]
    assert export("-O", "out.jsonl", "--as-of", str(START + 5))[0] == 0


def test_a_crawl_that_was_started_over_needs_none_of_its_old_files(tmp_path, export, cli):
    write_archive(tmp_path / "crawl", visit(A, at=1)).unlink()
    write_archive(tmp_path / "crawl", visit(B, at=10, crawl="two"))
    assert export("-O", "out.jsonl")[0] == 0
    assert "lacks" not in cli.run("search", "word").stderr
    assert export("-O", "out.jsonl", "--as-of", str(START + 5))[0] == 1


def test_files_may_be_joined(tmp_path, export, warcs):
    (warcs[0].parent / "all.warc.gz").write_bytes(b"".join(path.read_bytes() for path in warcs))
    for path in warcs:
        path.unlink()
    assert export("-O", "out.jsonl")[0] == 0 and len(exported()) == PAGES


def test_a_file_that_was_still_being_written_is_missed(tmp_path, export):
    folder = tmp_path / "crawl/web/warc"
    writer = ArchiveWriter(folder, max_file_bytes=10**9, software="test")
    (folder / writer.write(visit(A)).file).unlink()
    status, message = export("-O", "out.jsonl")
    assert status == 1 and "an unknown number of pages" in message
    writer.close()
    assert ": 1 page." in export("-O", "out.jsonl")[1]


@pytest.mark.parametrize("share", [0, 0.6])
def test_a_finished_file_that_was_cut_short_is_an_error(export, warcs, share):
    os.truncate(warcs[0], int(warcs[0].stat().st_size * share))
    status, message = export("-O", "out.jsonl")
    assert status == 1 and f"{warcs[0].name} is cut short" in message


def test_an_unchanged_page_names_the_file_of_its_copy(tmp_path, export):
    revisit = visit(A, at=5, item=False)
    del revisit.facts["replaces"]
    revisit.same_as = ("20300101000000000-abcdef.warc.gz", 0, START, "DIGEST")
    warc = write_archive(tmp_path / "crawl", revisit)
    status, message = export("-O", "out.jsonl")
    assert status == 0 and "Other folders" in message and "abcdef.warc.gz" in message
    shutil.rmtree(entry_path(warc).parent)
    assert export("-O", "out.jsonl")[0] == 1


def test_another_machines_files_are_not_lost(cli, web, shared_redis):
    cli.settings |= {"REDIS_URL": shared_redis.url, "CRAWL_NAME": "gaps"}
    site = web.site(tree(3) | {"/later": "<p>Later"})
    cli.crawl(site.url("/0"), CRAWL_DIR="one")
    cli.crawl(site.url("/later"), CRAWL_DIR="two")
    assert "Other folders hold about 3 pages" in cli.run("export", "two", feed=True).stderr
    assert "Other folders" not in cli.run("export", "one", "two", feed=True).stderr
    next(cli.folder.glob("two/gaps/warc/*.warc.gz")).unlink()
    without_store = cli.run("export", "one", "two", feed=True, status=1, REDIS_URL=f"unix://{cli.folder}/none.sock")
    assert "Could not ask the store" in without_store.stderr and ": 1 page." in without_store.stderr
