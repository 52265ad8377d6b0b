import uuid
from contextlib import closing

import pytest

from crawler.errors import InputError
from tests.support.redis import wait_until
from tests.support.stores import LONG, redis_client, redis_store

ENTRIES = [b"http://a.test/%d\xff" % n for n in range(5)]


@pytest.fixture(params=["shared_redis", "shared_cluster"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def client(server):
    with redis_client(server) as client:
        yield client


@pytest.fixture
def store(server):
    with closing(redis_store(server)) as store:
        yield store


def filled(client, kind):
    key = f"{uuid.uuid4().hex}:start_urls"
    if kind == "zset":
        client.zadd(key, {entry: -n for n, entry in enumerate(ENTRIES)})
    else:
        (client.rpush if kind == "list" else client.sadd)(key, *ENTRIES)
    return key


@pytest.mark.parametrize("kind", ["list", "set", "zset"])
def test_each_entry_goes_to_one_reader(client, store, kind):
    key = filled(client, kind)
    one, other = store.start_urls(key, LONG), store.start_urls(key, LONG)
    first = one.take(2)
    assert other.take(9) is None
    one.remove(first)
    other.remove(rest := other.take(9))
    assert (sorted(first + rest) if kind == "set" else first + rest) == ENTRIES
    assert one.take(1) == []


def test_a_dead_readers_entries_go_to_the_next(client, store):
    key = filled(client, "list")
    dead, other = store.start_urls(key, 0.001), store.start_urls(key, LONG)
    taken = dead.take(2)
    wait_until(lambda: other.take(2) == taken, "the lock to expire")
    for reader in other, dead:
        reader.remove(taken)
    assert other.take(9) == ENTRIES[2:]


def test_entries_pushed_meanwhile_are_kept(client, store):
    seeds = store.start_urls(key := filled(client, "list"), LONG)
    taken = seeds.take(2)
    client.lpush(key, b"new", ENTRIES[0])
    seeds.remove(taken)
    assert seeds.take(9) == [b"new", ENTRIES[0], *ENTRIES[2:]]


def test_a_key_of_another_type_is_named(client, store):
    client.set(key := uuid.uuid4().hex, "http://a.test/")
    with pytest.raises(InputError, match=f"{key}' is a string"):
        store.start_urls(key, LONG).take(1)
