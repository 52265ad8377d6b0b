import uuid

import pytest

from crawler.errors import InputError
from crawler.store.redis import StartUrls
from tests.support.stores import redis_client

ENTRIES = [b"http://a.test/%d\xff" % n for n in range(5)]


@pytest.fixture(params=["shared_redis", "shared_cluster"])
def client(request):
    with redis_client(request.getfixturevalue(request.param)) as client:
        yield client


def filled(client, kind):
    key = f"{uuid.uuid4().hex}:start_urls"
    if kind == "zset":
        client.zadd(key, {entry: -n for n, entry in enumerate(ENTRIES)})
    else:
        (client.rpush if kind == "list" else client.sadd)(key, *ENTRIES)
    return key


@pytest.mark.parametrize("kind", ["list", "set", "zset"])
def test_entries_stay_until_they_are_removed_or_popped(client, kind):
    seeds = StartUrls(client, filled(client, kind), kind)
    assert seeds.peek(0) == seeds.pop(0) == []
    peeked = seeds.peek(2)
    assert sorted(seeds.peek(9)) == ENTRIES
    for _ in "two", "workers":
        seeds.remove(peeked)
    taken = peeked + seeds.pop(1) + seeds.pop(9)
    assert (sorted(taken) if kind == "set" else taken) == ENTRIES
    assert seeds.peek(1) == seeds.pop(1) == []


def test_entries_pushed_after_a_peek_are_kept(client):
    seeds = StartUrls(client, key := filled(client, "list"), "list")
    peeked = seeds.peek(2)
    client.lpush(key, b"new", ENTRIES[0])
    seeds.remove(peeked)
    assert seeds.peek(9) == [b"new", ENTRIES[0], *ENTRIES[2:]]


@pytest.mark.parametrize(
    ("found", "kind", "advice"),
    [("set", "list", "set REDIS_START_URLS_AS_SET"), ("zset", "set", "AS_ZSET to True"), ("list", "zset", "turn off")],
)
def test_a_key_of_the_wrong_type_names_the_setting(client, found, kind, advice):
    seeds = StartUrls(client, filled(client, found), kind)
    for attempt in seeds.peek, seeds.pop:
        with pytest.raises(InputError, match=advice):
            attempt(1)
