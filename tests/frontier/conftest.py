import pytest

from tests.support.worker import Worker


@pytest.fixture
def worker(tmp_path):
    """Makes workers that share one SQLite store."""
    made = []

    def make(**settings):
        made.append(Worker(tmp_path, f"worker{len(made)}", settings))
        return made[-1]

    yield make
    for each in made:
        each.store.close()
