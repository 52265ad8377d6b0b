import pytest

from tests.support.redis import DURABLE, RedisServer


@pytest.fixture
def server(cli):
    """A Redis of the test's own, which every command of `cli` uses."""
    with RedisServer(*DURABLE) as server:
        cli.settings["REDIS_URL"] = server.url
        yield server
