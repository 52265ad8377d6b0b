"""Failures have the classes and the log lines that a Scrapy user knows."""

import socket
import ssl

import pytest
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest, ResponseDataLossError

from crawler.frontier.sites.failures import is_connection_failure
from crawler.net.errors import PrivateAddress, ProxyUnreachable, with_scrapys_class
from tests.net.servers import CLOSE, Authority


async def failure_of(client, url, **meta):
    with pytest.raises(Exception) as caught:
        await client.get(url, meta=meta)
    return caught.value


def stock_name(error):
    stock = with_scrapys_class(error)
    assert isinstance(error, type(stock)) and str(stock) == str(error)
    return type(stock).__name__


async def test_failures_to_connect_have_scrapys_classes(lab, tmp_path):
    context = Authority(tmp_path).context("127.0.0.1")
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    old, silent, refusing = (
        await lab.server(tls=context),
        await lab.server([]),
        await lab.server(b"HTTP/1.1 407 \r\n\r\n"),
    )
    client = await lab.client(DOWNLOAD_TLS_MIN_VERSION="TLSv1.3")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{unused.getsockname()[1]}"
        for name, url, meta in [
            ("DownloadConnectionRefusedError", closed, {}),
            ("CannotResolveHostError", "http://gone.test/", {}),
            ("DownloadFailedError", old.url, {}),
            ("DownloadTimeoutError", f"https://127.0.0.1:{silent.port}", {"download_timeout": 0.05}),
            ("DownloadConnectionRefusedError", old.url, {"proxy": closed}),
            ("CannotResolveHostError", old.url, {"proxy": "http://gone.test"}),
            ("TunnelError", old.url, {"proxy": refusing.url}),
        ]:
            error = await failure_of(client, url, **meta)
            assert stock_name(error) == name and is_connection_failure(error)
            assert isinstance(error, ProxyUnreachable) == ("proxy" in meta and name != "TunnelError")


async def test_a_close_without_a_reply_is_a_failed_download(lab):
    server = await lab.server([CLOSE])
    assert stock_name(await failure_of(await lab.client(), server.url)) == "DownloadFailedError"


@pytest.mark.parametrize("error", [PrivateAddress("no"), IgnoreRequest(), KeyError("own")])
def test_other_errors_are_left_alone(error):
    assert with_scrapys_class(error) is error


async def test_sizes_are_logged_in_scrapys_words(lab, caplog):
    server, client = await lab.server(), await lab.client(DOWNLOAD_WARNSIZE=1)
    await client.get(server.url)
    assert isinstance(await failure_of(client, server.url, download_maxsize=1), DownloadCancelledError)
    assert caplog.messages == [
        f"Expected to receive 2 bytes which is larger than download {limit} size (1) in request <GET {server.url}/>."
        for limit in ("warn", "max")
    ]


async def test_data_loss_is_explained_once(lab, caplog):
    server, client = await lab.server([b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok", CLOSE]), await lab.client()
    for _ in range(2):
        assert isinstance(await failure_of(client, server.url), ResponseDataLossError)
    assert caplog.text.count("DOWNLOAD_FAIL_ON_DATALOSS") == 1
