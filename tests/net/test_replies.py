import asyncio
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy.exceptions import DownloadFailedError, ResponseDataLossError

from crawler.net.http.reply import ReplyParser
from tests.net.servers import CLOSE, OK

H = b"HTTP/1.1 200 OK\r\n"
END = b"Content-Length: 2\r\n\r\nok"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
CHUNKS = b"1\r\no\r\n1\r\nk\r\n0\r\n\r\n"

# Each is a whole reply with status 200 and the body "ok", and the values expected for its X header.
READABLE = {
    "plain": (H + b"x: 1\r\nX:  2 \r\n" + END, [b"1", b"2"]),
    "empty value": (H + b"X:\r\n" + END, [b""]),
    "bare LF": (b"HTTP/1.1 200 OK\nX: 1\nContent-Length: 2\n\nok", [b"1"]),
    "folded": (H + b"X: a\r\n\tb\r\n c\r\n" + END, [b"a b c"]),
    "no colon": (H + b"nonsense\r\nX: 1\r\n" + END, [b"1"]),
    "space before colon": (H + b"X : 1\r\n" + END, [b"1"]),
    "odd names": (H + b": 0\r\na b: 0\r\n\xe9: 0\r\nX: 1\r\n" + END, [b"1"]),
    "non-ASCII value": (H + b"X: caf\xc3\xa9\xff\r\n" + END, [b"caf\xc3\xa9\xff"]),
    "control bytes": (H + b"X: a\x01b\x00c\rd\r\n" + END, [b"a\x01b c d"]),
    "no reason": (b"HTTP/1.1 200\r\n" + END, []),
    "odd reason": (b"HTTP/1.1 200 \xe9\x01\r\n" + END, []),
    "odd status line": (b"http/1.1  200OK\r\n" + END, []),
    "odd version": (b"HTTP/2 200\r\n" + END, []),
    "leading blank lines": (b"\r\n\r\n\r\n" + H + END, []),
    "1xx": (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nX: 0\r\n\r\n" + H + END, []),
    "upgrade offered": (H + b"Upgrade: h2\r\nConnection: Upgrade\r\n" + END, []),
    "length twice": (H + b"Content-Length: 2\r\n" + END, []),
    "length as a list": (H + b"Content-Length: 2, 2\r\n\r\nok", []),
    "identity": (H + b"Transfer-Encoding: identity\r\n" + END, []),
    "extra bytes": (OK + b"\r\njunk", []),
    "second reply": (OK + H + b"X: 0\r\n" + END, []),
    "chunked": (H + CHUNKED + CHUNKS, []),
    "chunked with length": (H + b"Content-Length: 99\r\n" + CHUNKED + CHUNKS, []),
    "chunked twice": (H + b"Transfer-Encoding: chunked\r\n" + CHUNKED + CHUNKS, []),
    "odd chunks": (H + CHUNKED + b"1;a=b\r\no\r\n01 \r\nk\r\n0\r\nX: 0\r\n\r\n", []),
    "bare LF after chunks": (H + CHUNKED + b"2\r\nok\n0\r\n\n", []),
}


def parse(pieces):
    reply = ReplyParser(head_only=False)
    for data in pieces:
        if data := data if reply.status else reply.feed_head(data):
            reply.feed_body(data)
    return reply


@pytest.mark.parametrize("step", [1, 7, 1000])
@pytest.mark.parametrize("name", READABLE)
def test_odd_replies_are_read_however_they_are_split(name, step):
    raw, values = READABLE[name]
    reply = parse(raw[start : start + step] for start in range(0, len(raw), step))
    assert (reply.status, reply.body.getvalue(), reply.complete) == (200, b"ok", True)
    assert reply.fields.get(b"X", []) == values


FRAGMENTS = [H, CHUNKED, CHUNKS, END, b"HTTP/1.1 101 x\r\n", b"Content-Length:", b"Upgrade: a\r\n", b"9" * 19]
FRAGMENTS += [b"\r\n", b"\n", b"\r", b" ", b"\t", b"0", b"Connection: upgrade\r\n", b"Transfer-Encoding:"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=3), max_size=12))
def test_any_bytes_give_a_reply_or_a_download_error(pieces):
    with suppress(DownloadFailedError, ResponseDataLossError):
        reply = parse([H, *pieces])
        assert reply.declared_bytes is None or reply.body.tell() <= reply.declared_bytes


@pytest.mark.parametrize("head", [b"HTTP/1.0 200 OK\r\n", H, H + b"Content-Length: -1\r\n"])
async def test_a_body_may_end_at_the_close(lab, head):
    server, client = await lab.server([head + b"\r\no", b"k", CLOSE]), await lab.client()
    response = await client.get(server.url)
    assert (response.body, response.flags, response.protocol) == (b"ok", ["partial"], head[:8].decode())


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 204), ("GET", 304)])
async def test_bodiless_replies_end_at_their_head_and_keep_the_connection(lab, method, status):
    server = await lab.server(b"HTTP/1.1 %d X\r\nContent-Length: 999\r\n\r\n" % status, OK)
    client = await lab.client(DOWNLOAD_MAXSIZE=10)
    response = await client.get(server.url, method=method)
    assert (response.status, response.body, response.headers["content-length"]) == (status, b"", b"999")
    assert (await client.get(server.url)).body == b"ok"
    assert server.connections == 1


UNREADABLE = {
    "nothing": [CLOSE],
    "not HTTP": [b"SSH-2.0\r\n\r\n"],
    "half a head": [H + b"X: 1", CLOSE],
    "two lengths": [H + b"Content-Length: 3\r\n" + END],
    "endless header": [H + b"X: " + b"a" * 300_000],
    "endless 1xx": [b"HTTP/1.1 100 Continue\r\n\r\n" * 12_000],
}


@pytest.mark.parametrize("name", UNREADABLE)
async def test_unreadable_replies_fail(lab, name):
    server, client = await lab.server(UNREADABLE[name]), await lab.client()
    with pytest.raises(DownloadFailedError):
        await client.get(server.url)
    await server.hung_up.wait()


CUT = {
    "length": [H + b"Content-Length: 9\r\n\r\nok", CLOSE],
    "chunks": [H + CHUNKED + b"2\r\nok\r\n", CLOSE],
    "bad chunk": [H + CHUNKED + b"2\r\nok\r\nzz\r\n"],
    "endless trailer": [H + CHUNKED + b"2\r\nok\r\n0\r\nX: " + b"a" * 900_000],
}


@pytest.mark.parametrize("name", CUT)
async def test_data_loss_fails_unless_accepted(lab, name):
    server, client = await lab.server(CUT[name]), await lab.client()
    with pytest.raises(ResponseDataLossError):
        await client.get(server.url)
    response = await client.get(server.url, meta={"download_fail_on_dataloss": False})
    assert (response.body, response.flags) == (b"ok", ["dataloss"])


async def test_extra_bytes_never_pass_for_the_next_reply(lab):
    server, client = await lab.server(OK + H + b"Content-Length: 3\r\n\r\nbad"), await lab.client()
    for _ in range(2):
        assert (await client.get(server.url)).body == b"ok"
        await asyncio.sleep(0)
    assert server.connections == 2
