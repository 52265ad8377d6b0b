import gzip
import io
import random
import sys
import tracemalloc
import zlib
from contextlib import suppress

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.net.compression import decompress
from crawler.net.errors import BadEncoding, TooLarge

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PAGE = b"<html>" + random.Random(0).randbytes(30_000).hex().encode() * 12
LIMIT = len(PAGE)
CODINGS = [
    (b"gzip", lambda data: gzip.compress(data, 1)),
    (b" X-GZIP", lambda data: gzip.compress(data, 1)),
    (b"deflate", lambda data: zlib.compress(data, 1)),
    (b"deflate", lambda data: zlib.compress(data, 1, -15)),
    (b"gzip", lambda data: zlib.compress(data, 1)),
    (b"br", lambda data: brotli.compress(data, quality=1)),
    (b"zstd", zstd.compress),
    (b"gzip, identity, br", lambda data: brotli.compress(gzip.compress(data, 1), quality=1)),
]


@pytest.mark.parametrize("page", [b"", b"short", PAGE], ids=len)
@pytest.mark.parametrize(("coding", "compress"), CODINGS)
def test_each_coding_with_and_without_trailing_junk(coding, compress, page):
    packed = compress(page)
    for junk in (b"", b"\n<!-- 0.1 s -->\0"):
        assert decompress(packed + junk, coding, LIMIT) == page


@pytest.mark.parametrize(("coding", "compress"), CODINGS)
def test_a_bomb_is_stopped_early_and_half_a_stream_is_refused(coding, compress):
    bomb = compress(bytes(20_000_000))
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge):
            decompress(bomb, coding, 500_000)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    with pytest.raises(BadEncoding):
        decompress(bomb[: len(bomb) // 2], coding, 0)


@pytest.mark.parametrize("coding", [b"", b"identity", b"utf-8", b"gzip", b"deflate", b"br", b"zstd"])
@pytest.mark.parametrize("body", [b"", b"not compressed", b'{"a": 1}', b"; comment", PAGE], ids=len)
def test_a_plain_body_is_passed_on_whatever_its_label(coding, body):
    assert decompress(body, coding, LIMIT) == body


def test_members_are_joined_and_gzip_trailers_forgiven():
    named = io.BytesIO()
    with gzip.GzipFile("name", "wb", fileobj=named) as file:
        file.write(b"a")
    assert decompress(named.getvalue() + gzip.compress(PAGE) + gzip.compress(b"c")[:-8], b"gzip", 0) == b"a%bc" % PAGE
    assert decompress(zstd.compress(b"a") + zstd.compress(b"b"), b"zstd", 9) == b"ab"


def test_endless_layers_and_members_are_refused():
    for body, coding in ((b"x", b"gzip," * 9), (gzip.compress(b"") * 10_001, b"gzip")):
        with pytest.raises(BadEncoding):
            decompress(body, coding, LIMIT)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from(CODINGS), st.integers(0, 40), st.binary(max_size=20))
def test_damage_gives_a_bounded_body_or_a_named_error(case, position, damage):
    packed = case[1](PAGE[:200])
    with suppress(BadEncoding, TooLarge):
        assert len(decompress(packed[:position] + damage + packed[position + 1 :], case[0], 300)) <= 300
