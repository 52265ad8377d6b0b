import pytest

from crawler.store.sqlite import SqliteStore


@pytest.fixture(params=["sqlite"])
def open_store(request, tmp_path):
    """Opens one more connection to the test's crawl."""
    opened = []

    def open_one():
        opened.append(SqliteStore(tmp_path / "crawl.db"))
        return opened[-1]

    yield open_one
    for store in opened:
        store.close()


@pytest.fixture
def store(open_store):
    return open_store()
