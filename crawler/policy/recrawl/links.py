"""Counts a page's new links where its earlier version is not at hand, from a bit set that travels with the page."""

from collections.abc import Iterable
from zlib import crc32

_BYTES = 256


def sketch_links(hrefs: Iterable[str]) -> bytes:
    bits = {crc32(href.encode(errors="replace")) % (8 * _BYTES) for href in hrefs}
    return sum(1 << bit for bit in bits).to_bytes(_BYTES)


def count_new_links(earlier: bytes, sketch: bytes) -> int:
    """Never too many. On a page of 300 links it misses one in seven."""
    return (int.from_bytes(sketch) & ~int.from_bytes(earlier)).bit_count() if earlier else 0
