import socket
import traceback
from contextlib import closing

import pytest
import redis
from scrapy.settings import BaseSettings

from crawler.errors import InputError
from crawler.store.redis import RedisStore, connect
from tests.support.redis import RedisServer, free_ports
from tests.support.stores import HOST, add, link, redis_client, redis_store

PASSWORD = "hunter2/#@"


class OwnRedis(redis.Redis):
    pass


@pytest.fixture(scope="module")
def server():
    with RedisServer(password=PASSWORD) as server:
        yield server


def refusal(**settings):
    with pytest.raises(InputError) as caught:
        connect(BaseSettings(settings))
    assert "\n" not in str(caught.value)
    assert "hunter" not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def test_scrapy_redis_settings_choose_the_server_and_replies_stay_bytes(server):
    by_parts = {"REDIS_HOST": "127.0.0.1", "REDIS_PORT": str(server.port), "REDIS_DB": "2", "REDIS_ENCODING": "utf-16"}
    by_parts |= {"REDIS_PARAMS": {"password": PASSWORD, "redis_cls": OwnRedis}, "REDIS_DECODE_RESPONSES": True}
    by_url = {"REDIS_URL": server.url[:-1] + "2?decode_responses=1", "REDIS_PARAMS": '{"protocol": 3}'}
    first, second = (connect(BaseSettings(settings)) for settings in (by_parts, by_url))
    assert isinstance(first, OwnRedis)
    with closing(RedisStore(first, "web")) as writer, closing(RedisStore(second, "web")) as reader:
        add(writer, link(1, details=b"\xff"))
        reader.set_meta({"a": "b"})
        assert [(host, record.details) for host, [record] in reader.scan_queue()] == [(HOST, b"\xff")]
        assert reader.meta() == writer.meta() == {"a": "b"}
        assert reader.place == writer.place == f"redis://127.0.0.1:{server.port}/2"


@pytest.mark.parametrize(("params", "seconds"), [({}, 5), ({"socket_timeout": 60, "retry_on_timeout": True}, 60)])
def test_there_is_a_time_out_and_no_retry(server, params, seconds):
    with redis_client(server, REDIS_PARAMS=params) as client:
        connection = client.connection_pool.get_connection()
        assert (connection.socket_timeout, connection.retry.get_retries()) == (seconds, 0)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis://:hunter3@127.0.0.1:{port}", "refused the user name or password"),
        ("redis://127.0.0.1:{port}?password=hunter@3", "refused the user name or password"),
        ("redis://127.0.0.1:{port}", "needs a password"),
        ("redis://:hunter2%2F%23%40@127.0.0.1:{port}/99", "DB index is out of range"),
        ("redis://:hunter2@127.0.0.1:{port}?colour=red", "cannot be used"),
        ("redis://:hunter2/#@@127.0.0.1:{port}", "percent-encode"),
        ("redis://127.0.0.1:{port}/hunter@127.0.0.1:{port}", "percent-encode"),
        ("redis://127.0.0.1:hunter2", "must look like"),
        ("http://:hunter2@127.0.0.1:{port}", "must look like"),
        ("unix://{folder}/missing.sock?password=hunter2", "cannot be reached"),
    ],
)
def test_a_wrong_url_fails_on_one_line_without_the_password(server, url, cause):
    assert cause in refusal(REDIS_URL=url.format(port=server.port, folder=server.folder))


def test_wrong_parameters_are_named(server):
    assert "REDIS_PARAMS" in refusal(REDIS_URL=server.url, REDIS_PARAMS="hunter2")
    assert "REDIS_PARAMS" in refusal(REDIS_URL=server.url, REDIS_PARAMS={"redis_cls": "redis.Missing"})


def test_a_closed_or_silent_port_is_named():
    [port] = free_ports(1)
    assert f"127.0.0.1:{port}/0 cannot be reached" in refusal(REDIS_URL=f"redis://:hunter2@127.0.0.1:{port}")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"redis://127.0.0.1:{silent.getsockname()[1]}"
        assert "did not answer in time" in refusal(REDIS_URL=url, REDIS_PARAMS={"socket_timeout": 0.1})


def test_a_server_that_is_loading_is_waited_for():
    slowly = ("--key-load-delay", "2000", "--loading-process-events-interval-bytes", "1024", "--rdbcompression", "no")
    with RedisServer(*slowly) as server:
        server.client.mset({str(n): bytes(1_000) for n in range(300)})
        server.client.save()
        server.kill()
        server.start(wait_for_data=False)
        with redis_client(server) as client:
            assert client.dbsize() == 300


def test_a_cluster_is_detected_and_shares_out_the_sites(shared_cluster):
    before = [node.client.dbsize() for node in shared_cluster.nodes]
    with closing(redis_store(shared_cluster, "spread")) as store:
        for n in range(50):
            add(store, link(1), host=f"{n}.test")
        assert "secret" not in store.place
    assert all(node.client.dbsize() > size + 5 for node, size in zip(shared_cluster.nodes, before, strict=True))


def test_a_user_who_may_not_see_the_clusters_layout_is_told_so(shared_cluster):
    node = shared_cluster.nodes[0]
    node.client.execute_command("ACL", "SETUSER", "blind", "on", ">hunter2", "~*", "+@all", "-cluster")
    assert "add +cluster|slots" in refusal(REDIS_URL=f"redis://blind:hunter2@127.0.0.1:{node.port}")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--appendonly", "yes", "--maxmemory-policy", "volatile-lru"], []),
        (["--maxmemory-policy", "allkeys-lru", "--rename-command", "CONFIG", ""], ["allkeys-lru", "no AOF"]),
        (["--rename-command", "INFO", ""], ["does not show its settings"]),
    ],
)
def test_settings_that_could_lose_the_crawl_get_a_warning(arguments, expected):
    with RedisServer(*arguments) as server, closing(redis_store(server)) as store:
        assert all(words in warning for words, warning in zip(expected, store.warnings(), strict=True))


@pytest.mark.parametrize(("name", "value"), [("REDIS_HOST", "127.0.0.2"), ("REDIS_PORT", "1"), ("REDIS_DB", "3")])
def test_a_place_on_the_command_line_is_not_overruled_by_the_projects_url(server, name, value):
    settings = BaseSettings({"REDIS_URL": server.url}, "project")
    settings.set("REDIS_PORT", str(server.port), "cmdline")
    connect(settings).close()
    settings.set(name, value, "cmdline")
    with pytest.raises(InputError, match=f"{name} is {value}, but REDIS_URL"):
        connect(settings)


def test_a_host_beside_a_unix_socket_is_refused_only_if_it_outranks_it(tmp_path):
    with RedisServer("--unixsocket", str(path := tmp_path / "s")):
        settings = BaseSettings({"REDIS_URL": f"unix://{path}", "REDIS_HOST": "127.0.0.2"}, "project")
        with connect(settings) as client:
            assert client.ping()
        settings.set("REDIS_HOST", "127.0.0.2", "cmdline")
        with pytest.raises(InputError, match="names another host"):
            connect(settings)
