import asyncio
import itertools
import socket
import subprocess
import sys

import pytest
from scrapy import signals
from scrapy.exceptions import (
    CannotResolveHostError,
    DownloadCancelledError,
    DownloadConnectionRefusedError,
    DownloadFailedError,
    DownloadTimeoutError,
    StopDownload,
)
from scrapy.http import HtmlResponse, Response, XmlResponse

from crawler.net.errors import PrivateAddress
from crawler.net.http.pool import ConnectionPool
from tests.net.servers import CLOSE, OK

ENDLESS = b"HTTP/1.1 200 OK\r\n\r\n"


async def test_a_plain_fetch(lab):
    server, client = await lab.server(), await lab.client()
    client.handler.keep_heads = True
    response = await client.get(f"http://me:secret@127.0.0.1:{server.port}/a%26b//c?d#part", headers={"a": [1, 2]})
    head = b"GET /a%%26b//c?d HTTP/1.1\r\nHost: 127.0.0.1:%d\r\nA: 1\r\nA: 2\r\n\r\n" % server.port
    assert server.requests == [head] == [client.request.meta["sent_head"]]
    assert (type(response), response.text, response.flags) == (HtmlResponse, "ok", [])
    assert (str(response.ip_address), response.protocol, response.certificate) == ("127.0.0.1", "HTTP/1.1", None)
    assert "#" not in response.url
    assert client.request.meta["download_latency"] >= 0


@pytest.mark.parametrize(
    ("fields", "kind"),
    [(b"Content-Type: text/html\r\nContent-Encoding: gzip\r\n", Response), (b"", XmlResponse)],
)
async def test_the_response_class_is_scrapys_choice(lab, fields, kind):
    body = b"\x1f\x8b\x08\0\0" if fields else b"<?xml"
    server = await lab.server(b"HTTP/1.1 200 OK\r\n%bContent-Length: 5\r\n\r\n%b" % (fields, body))
    assert type(await (await lab.client()).get(server.url + "/a")) is kind


@pytest.mark.parametrize("size", [0, 1_000_000])
async def test_a_body_is_sent_with_its_true_length(lab, size):
    server, client = await lab.server(), await lab.client()
    await client.get(server.url, method="POST", body=b"x" * size, headers={"Content-Length": 1, "Host": "other"})
    assert server.requests == [b"POST / HTTP/1.1\r\nHost: other\r\nContent-Length: %d\r\n\r\n" % size + b"x" * size]
    assert "sent_head" not in client.request.meta


async def test_line_breaks_cannot_add_a_header(lab):
    server, client = await lab.server(), await lab.client()
    await client.get(server.url + "/a b\r\nB: 1", headers={"A": "1\r\nB: 2\n"}, meta={"verbatim_url": True})
    for arguments in ({"headers": {"A\r\nB": "1"}}, {"method": "GET / HTTP/1.1\r\n"}):
        with pytest.raises(DownloadFailedError):
            await client.get(server.url, **arguments)
    [request] = server.requests
    assert (request.count(b"\n"), request.count(b"\r")) == (4, 4)


@pytest.mark.parametrize("script", [b"HTTP/1.1 200 OK\r\nContent-Length: 5001\r\n\r\n", None])
async def test_size_is_limited_as_declared_and_as_streamed(lab, script):
    server = await lab.server(script or itertools.chain([ENDLESS], itertools.repeat(b"x" * 999)))
    with pytest.raises(DownloadCancelledError):
        await (await lab.client()).get(server.url, meta={"download_maxsize": 5000})
    await server.hung_up.wait()


@pytest.mark.parametrize("dripping", [False, True])
async def test_the_time_limit_covers_the_whole_reply(lab, dripping):
    server = await lab.server(OK, itertools.chain([ENDLESS], itertools.repeat(b"x")) if dripping else [])
    client = await lab.client()
    await client.get(server.url)
    with pytest.raises(DownloadTimeoutError):
        await client.get(server.url, meta={"download_timeout": 0.05})
    await server.hung_up.wait()


async def test_cancelling_closes_the_connection(lab):
    server, client = await lab.server([]), await lab.client()
    download = asyncio.create_task(client.get(server.url))
    await server.asked.wait()
    download.cancel()
    await server.hung_up.wait()
    assert download.cancelled()


async def test_a_dropped_idle_connection_is_replaced_once_and_only_for_idempotent_requests(lab):
    server, client = await lab.server(OK, [CLOSE], OK, [CLOSE], OK, [CLOSE]), await lab.client()
    await client.get(server.url)
    assert (await client.get(server.url)).body == b"ok"
    with pytest.raises(DownloadFailedError):
        await client.get(server.url, method="POST")
    assert len(server.requests) == 4
    await client.get(server.url)
    with pytest.raises(DownloadFailedError):
        await client.get(server.url)
    assert len(server.requests) == 7


async def test_sockets_stay_within_the_budget(lab):
    servers, client = [await lab.server() for _ in range(5)], await lab.client()
    client.network.pool = ConnectionPool(2)
    responses = await asyncio.gather(*(client.get(server.url) for server in servers * 2))
    assert [response.body for response in responses] == [b"ok"] * 10
    assert len(client.network.pool) == 2


async def test_idle_connections_expire(lab):
    server, client = await lab.server(), await lab.client()
    client.network.pool = ConnectionPool(9, idle_seconds=0.01)
    await client.get(server.url)
    await server.hung_up.wait()
    assert len(client.network.pool) == 0


@pytest.mark.parametrize("error", [OSError("mine"), TimeoutError(), DownloadFailedError()])
async def test_before_send_may_refuse(lab, error):
    def refuse(request):
        raise error

    server, client = await lab.server(), await lab.client()
    client.handler.before_send = refuse
    with pytest.raises(type(error)) as caught:
        await client.get(server.url)
    assert caught.value is error
    client.handler.before_send = None
    await client.get(server.url)
    assert (len(server.requests), server.connections) == (1, 1)


@pytest.mark.parametrize("fail", [False, True])
@pytest.mark.parametrize(("signal", "body"), [(signals.headers_received, b""), (signals.bytes_received, b"part")])
async def test_signals_may_stop_a_download(lab, caplog, signal, body, fail):
    caplog.set_level("DEBUG", "crawler.net")

    def stop(request, data=b"part", body_length=99):
        assert (data, body_length) == (b"part", 99)
        raise StopDownload(fail=fail)

    server, client = await lab.server(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\npart"), await lab.client()
    client.signals.connect(stop, signal)
    if fail:
        with pytest.raises(StopDownload) as caught:
            await client.get(server.url)
    response = caught.value.response if fail else await client.get(server.url)
    assert (response.body, response.flags) == (body, ["download_stopped"])
    assert f"Download stopped for {client.request} from signal handler {stop.__qualname__}" in caplog.text


async def test_failures_to_connect(lab):
    client = await lab.client()
    unused = lab.enter_context(socket.socket())
    unused.bind(("127.0.0.1", 0))
    with pytest.raises(DownloadConnectionRefusedError, match="refused") as caught:
        await client.get(f"http://me:secret@127.0.0.1:{unused.getsockname()[1]}/")
    assert "secret" not in str(caught.value)
    with pytest.raises(CannotResolveHostError):
        await client.get("http://missing.test/")


async def test_a_dead_address_does_not_lose_the_site(lab):
    server = await lab.server(host="127.0.0.3")
    lab.enter_context(socket.socket()).bind(("127.0.0.2", server.port))
    client = await lab.client({"site.test": ["127.0.0.2", "127.0.0.3"]})
    assert str((await client.get(f"http://site.test:{server.port}/")).ip_address) == "127.0.0.3"


async def test_ipv6(lab):
    try:
        server = await lab.server(host="::1")
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    client = await lab.client({"six.test": ["::1"]})
    for url in (server.url, f"http://six.test:{server.port}"):
        assert str((await client.get(url)).ip_address) == "::1"
    assert b"Host: [::1]:%d\r\n" % server.port in server.requests[0]


async def test_the_local_address_can_be_chosen(lab):
    server, client = await lab.server(), await lab.client(DOWNLOAD_BIND_ADDRESS="127.0.0.5")
    await client.get(server.url)
    assert server.peer == "127.0.0.5"
    await client.get(server.url, meta={"bindaddress": ["127.0.0.6", 0]})
    assert server.peer == "127.0.0.6"


@pytest.mark.parametrize("host", ["127.0.0.1", "2130706433", "localhost", "Inner.test.", "[::ffff:127.0.0.1]"])
async def test_a_private_address_is_never_connected_to(lab, host):
    server = await lab.server()
    client = await lab.client({"inner.test": ["127.0.0.1"]}, ALLOWED_NETWORKS=[])
    for meta in ({}, {"proxy": server.url}):
        with pytest.raises(PrivateAddress):
            await client.get(f"http://{host}:{server.port}/", meta=meta)
    assert server.connections == 0


async def test_a_seed_may_be_private(lab):
    server = await lab.server()
    client = await lab.client({"inner.test": ["127.0.0.1"]}, ALLOWED_NETWORKS=[])
    client.network.guard.is_seed_host = {"inner.test"}.__contains__
    assert (await client.get(f"http://Inner.test.:{server.port}/")).body == b"ok"


async def test_a_silent_address_does_not_lose_the_site(lab, monkeypatch):
    monkeypatch.setattr("crawler.net.connect.HEAD_START_SECONDS", 0.01)
    server = await lab.server(host="127.0.0.3")
    # A listener whose queue is full ignores further connections.
    lab.enter_context(socket.create_server(("127.0.0.2", server.port), backlog=0))
    for _ in range(3):
        filler = lab.enter_context(socket.socket())
        filler.setblocking(False)
        filler.connect_ex(("127.0.0.2", server.port))
    client = await lab.client({"site.test": ["127.0.0.2", "127.0.0.3"]})
    assert (await client.get(f"http://site.test:{server.port}/")).body == b"ok"


ORDINARY_CRAWL = """
import sys
from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess

class Ordinary(Spider):
    name = "ordinary"
    start_urls = sys.argv[1:]

    def parse(self, response):
        print(response.url, response.text)

process = AsyncCrawlerProcess({
    "DOWNLOAD_HANDLERS": {"http": "crawler.net.handler.HttpHandler"},
    "ALLOWED_NETWORKS": "127.0.0.1",
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "LOG_LEVEL": "ERROR",
})
process.crawl(Ordinary)
process.start()
"""


async def test_scrapys_own_middlewares_work_on_top(lab, pytestconfig):
    moved = b"HTTP/1.1 302 Found\r\nlocation: /next\r\nset-cookie: a=1\r\nContent-Length: 0\r\n\r\n"
    server = await lab.server([CLOSE], moved, OK)
    command = [sys.executable, "-c", ORDINARY_CRAWL, server.url]
    run = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert (run.stdout, run.stderr) == (f"{server.url}/next ok\n", "")
    assert b"Cookie: a=1" in server.requests[-1]
