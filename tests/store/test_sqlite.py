import sqlite3
from contextlib import closing

import pytest

from crawler.errors import CrawlError, StoreUnavailable
from crawler.model import Ack, Status
from crawler.store.sqlite import SqliteStore
from tests.support.stores import HOST, LONG, add, claimed, hold, link, sync, write


@pytest.fixture
def path(tmp_path):
    return tmp_path / "crawl.db"


def test_a_newer_format_is_refused_by_name(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(CrawlError, match="has format 99"):
        SqliteStore(path)


def test_a_file_that_is_no_database_is_named(path):
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(CrawlError, match=r"crawl\.db: file is not a database"):
        SqliteStore(path)


def test_a_full_disk_pauses_the_crawl(path):
    with closing(SqliteStore(path)) as store:
        store._db.execute("PRAGMA max_page_count = 1")
        with pytest.raises(StoreUnavailable, match="disk is full"):
            add(store, link(1, details=bytes(100_000)))
        assert store.site(HOST) is None


def test_a_dead_workers_leases_end_at_once_but_not_while_it_has_a_connection(path):
    first, second, heir = (SqliteStore(path) for _ in range(3))
    add(first, link(1))
    hold(first)
    sync(second)
    first.close()
    assert claimed(heir, worker="heir") == []
    second.close()
    assert claimed(heir, worker="heir") == [HOST]
    heir.close()


def steps_of_a_sync(path, size):
    """SQLite's own count of instructions, in a crawl with `size` URLs in each lane and sites in each phase."""
    with closing(SqliteStore(path)) as store:
        parked = [link(2 * size + n, status=Status.PARKED, group=n) for n in range(size)]
        add(store, *(link(n, score=n) for n in range(2 * size)), *parked)
        lease = hold(store)
        write(store, lease, acks=[Ack(n, Status.FETCHED, due_in=n % 2 * LONG) for n in range(size)])
        for _ in range(3):
            write(store, lease, refill=1)
        sync(store, links={f"{n}.test": [link(1)] for n in range(size)})
        store._db.execute("UPDATE sites SET phase = id % 2, wake_at = 1e12 WHERE host != ?", (HOST,))
        links = [link(1, modified_at=1), link(size, gain=1), link(9 * size, status=Status.PARKED, group=1)]
        steps = []
        store._db.set_progress_handler(lambda: steps.append(1), 1)
        batch = {"links": {HOST: links, "new.test": [link(1)]}, "claim": 5}
        done = [Ack(size + 1, Status.FETCHED, due_in=LONG)]
        write(store, lease, batch, acks=done, refill=5, samples=[size - 1], revive=[size - 2], release=True)
        store.totals()
        return len(steps)


def test_the_cost_of_a_sync_does_not_grow_with_the_crawl(tmp_path):
    assert steps_of_a_sync(tmp_path / "large.db", 2_000) < 1.1 * steps_of_a_sync(tmp_path / "small.db", 50)
