"""A frontier.sqlite that cannot be used: because it is damaged, or because the library is too old."""

import sqlite3
from contextlib import closing

import pytest

from crawler.errors import CrawlError
from crawler.search import search
from crawler.store.sqlite import SqliteStore, library, presence
from crawler.store.sqlite.damage import is_damaged, set_aside_if_damaged
from tests.support.stored import config_of
from tests.support.stores import add, link, sync
from tests.support.web import tree

HOST = "127.0.0.1"


@pytest.fixture
def path(cli):
    path = cli.folder / "crawl/web/frontier.sqlite"
    with closing(SqliteStore(path)) as store:
        add(store, *map(link, range(500)), host=HOST)
        store.set_meta({"name": "a value"})
    return path


def overwrite(path, offset, data=b"\xff" * 100):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def spoil_header(path):
    overwrite(path, 0)


def spoil_urls(path):
    with closing(sqlite3.connect(path)) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'urls'")
    overwrite(path, (page - 1) * 4096)


def spoil_schema(path):
    overwrite(path, path.read_bytes().index(b"CREATE TABLE sites") + 7, b"\xff\xfe")


def spoil_text(path):
    overwrite(path, path.read_bytes().index(b"a value"), b"\xff")


def spoil_version(path):
    overwrite(path, 60, b"junk")


def cut_short(path):
    path.write_bytes(path.read_bytes()[:20_000])


def drop_table(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("DROP TABLE meta")


def kept(path):
    return [each.read_bytes() for each in sorted(path.parent.glob("*.damaged-*[0-9]"))]


@pytest.mark.parametrize(
    "spoil", [spoil_header, spoil_urls, spoil_schema, spoil_text, spoil_version, cut_short, drop_table]
)
def test_damage_is_named_with_the_way_out_and_the_file_is_kept(path, spoil):
    assert set_aside_if_damaged(path) is None
    spoil(path)
    damaged = path.read_bytes()
    with pytest.raises(CrawlError, match=r"It is damaged.*scrapy reset"), closing(SqliteStore(path)) as store:
        store.meta(), store.lookup(HOST, 1)
    assert set_aside_if_damaged(path).read_bytes() == damaged
    with closing(SqliteStore(path)) as store:
        assert store.meta() == {}


def test_the_log_goes_with_the_file_and_an_earlier_one_is_not_replaced(path):
    spoil_header(path)
    first = set_aside_if_damaged(path)
    path.write_bytes(b"second" * 100)
    path.with_name("frontier.sqlite-wal").write_bytes(b"log")
    second = set_aside_if_damaged(path)
    assert first != second and len(kept(path)) == 2
    assert second.with_name(second.name + "-wal").read_bytes() == b"log"


def test_a_newer_format_is_not_damage(path):
    drop_table(path)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    assert not is_damaged(path)


@pytest.mark.parametrize(
    ("spoil", "way_out"), [(spoil_header, {"fresh": True}), (spoil_urls, {"SCHEDULER_FLUSH_ON_START": True})]
)
def test_a_crawl_that_starts_over_sets_the_file_aside(web, cli, path, spoil, way_out):
    spoil(path)
    damaged, seed = path.read_bytes(), web.site(tree(3)).url("/0")
    run = cli.crawl(seed, **way_out)
    assert "was damaged, and is kept as frontier.sqlite.damaged-" in run.stderr
    assert len(run.items) == 3 and kept(path) == [damaged]


def test_only_a_confirmed_reset_sets_it_aside_and_never_under_a_worker(web, cli, path, monkeypatch):
    monkeypatch.setattr(presence, "_ALONE_SECONDS", 0)
    spoil_urls(path)
    log = cli.crawl(web.site(tree(1)).url("/0"), status=1).stderr
    assert "It is damaged" in log and "Traceback" not in log
    assert "Set it aside" in cli.run("reset", status=1).stderr
    with closing(SqliteStore(path)) as store:
        with pytest.raises(CrawlError, match="another process has it open"):
            set_aside_if_damaged(path)
        sync(store)
        assert set_aside_if_damaged(path) is None
        assert "still has a worker" in cli.run("reset", "--yes", status=1).stderr
    assert not kept(path)
    assert "is kept as frontier.sqlite.damaged-" in cli.run("reset", "--yes").stdout
    assert len(kept(path)) == 1 and not path.exists()


def test_an_old_library_is_named(cli, path, monkeypatch):
    monkeypatch.setitem(library._PROBES, "JSON", "SELECT * FROM a_table_that_this_build_lacks")
    with pytest.raises(CrawlError, match="needs SQLite with JSON"):
        SqliteStore(path)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.22.0")
    with pytest.raises(CrawlError, match=r"needs SQLite 3\.35 or later, and this Python has SQLite 3\.22\.0"):
        SqliteStore(path)
    with pytest.raises(CrawlError, match=r"Search needs SQLite 3\.24"):
        search(config_of(cli), "word")
