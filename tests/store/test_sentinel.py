import traceback
from contextlib import closing

import pytest
from scrapy.settings import BaseSettings

from crawler.config.sentinels import read_sentinels
from crawler.errors import InputError
from crawler.store.redis import RedisStore, connect
from tests.support.redis import Sentinels, free_ports

NAMED = {"REDIS_SENTINELS": "a.test", "REDIS_MASTER_NAME": "main"}


@pytest.fixture(scope="module")
def redis():
    with Sentinels() as redis:
        yield redis


def settings_of(project, command_line=None):
    settings = BaseSettings(project, "project")
    settings.setdict(command_line or {}, "cmdline")
    return settings


def refusal(attempt, settings):
    with pytest.raises(InputError) as caught:
        attempt(settings)
    assert "\n" not in str(caught.value)
    assert "hunter" not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.mark.parametrize(
    "value",
    [
        [("a.test", 26379), ("::1", "7")],
        ["a.test:26379", "[::1]:7"],
        "a.test, [::1]:7",
        '[["a.test", 26379], ["::1", 7]]',
        '["a.test", "[::1]:7"]',
    ],
)
def test_the_ways_to_list_sentinels(value):
    assert read_sentinels(settings_of(NAMED | {"REDIS_SENTINELS": value})).addresses == (("a.test", 26379), ("::1", 7))


def test_the_command_line_outranks_the_project():
    project = {"REDIS_SENTINELS": "a.test", "REDIS_SENTINEL_PARAMS": {"service_name": "main", "db": 1}}
    project |= {"REDIS_HOST": "b.test", "REDIS_PARAMS": {"db": 2, "password": "hunter1"}}
    found = read_sentinels(settings_of(project))
    assert (found.service_name, found.primary_params) == ("main", {"db": 1, "password": "hunter1"})
    assert "hunter" not in repr(found)
    found = read_sentinels(settings_of(project, {"REDIS_SERVICE_NAME": "other", "REDIS_DB": 0}))
    assert (found.service_name, found.primary_params["db"]) == ("other", 0)
    assert read_sentinels(settings_of(project, {"REDIS_URL": "redis://b.test"})) is None
    assert read_sentinels(settings_of(NAMED, {"REDIS_SENTINELS": ""})) is None
    assert read_sentinels(settings_of({"REDIS_URL": "redis://b.test"}, NAMED))
    assert "REDIS_HOST and REDIS_SENTINELS" in refusal(read_sentinels, settings_of(project, {"REDIS_HOST": "c.test"}))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"REDIS_URL": "redis://:hunter1@b.test"}, "REDIS_URL and REDIS_SENTINELS both"),
        ({"REDIS_MASTER_NAME": None}, "set REDIS_MASTER_NAME"),
        ({"REDIS_SENTINELS": None}, "REDIS_MASTER_NAME needs REDIS_SENTINELS"),
        ({"REDIS_SENTINEL_PARAMS": {"service_name": "other"}}, "name different primaries"),
        ({"REDIS_SENTINEL_PARAMS": '{"password": "hunter1"'}, "REDIS_SENTINEL_PARAMS must be a dict"),
        *[
            ({"REDIS_SENTINELS": value}, "must be a list of HOST:PORT")
            for value in (":hunter2@a.test", "redis://a.test", "a.test:hunter2", ("a.test", 26379), 5, ",")
        ],
    ],
)
def test_a_mistake_in_the_settings_is_named(changes, cause):
    assert cause in refusal(read_sentinels, settings_of(NAMED | changes))


def test_a_sentinel_that_is_down_is_passed_over(redis):
    down = f"127.0.0.1:{free_ports(1)[0]}"
    settings = redis.settings | {"REDIS_SENTINELS": [down, redis.address], "REDIS_DB": 3}
    with closing(RedisStore(connect(settings_of(settings)), "web")) as store:
        assert store.place == f"redis+sentinel://{','.join(sorted([down, redis.address]))}/main/3"
    assert "db3" in redis.primary.client.info("keyspace")


def test_what_the_servers_refuse_is_named(redis):
    plain = {"REDIS_SENTINELS": f"127.0.0.1:{redis.primary.port}", "SENTINEL_KWARGS": {"password": "hunter1"}}
    mistakes = [
        ({"REDIS_SENTINEL_PARAMS": {"service_name": "mian"}}, "knows no primary 'mian' (it knows 'main')"),
        ({"REDIS_SENTINEL_PARAMS": {"service_name": "main", "password": "hunter3"}}, "main/0 refused the user name"),
        ({"REDIS_SENTINEL_PARAMS": {"service_name": "main", "colour": "hunter3"}}, "colour"),
        ({"SENTINEL_KWARGS": {}}, "needs a password: see SENTINEL_KWARGS"),
        ({"SENTINEL_KWARGS": {"password": "hunter3"}}, "refused the user name or password: see SENTINEL_KWARGS"),
        ({"SENTINEL_KWARGS": {"colour": "hunter3"}}, "colour"),
        ({"REDIS_SENTINELS": f"127.0.0.1:{free_ports(1)[0]}"}, "cannot be reached"),
        (plain, "is no Sentinel"),
    ]
    for changes, cause in mistakes:
        assert cause in refusal(connect, settings_of(redis.settings | changes))
    as_url = {"REDIS_URL": redis.sentinel.url}
    assert "is a Sentinel: name it in REDIS_SENTINELS" in refusal(connect, settings_of(as_url))
