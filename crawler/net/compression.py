"""Undoes Content-Encoding, never holding much more than the allowed size."""

import re
import sys
import zlib
from collections.abc import Callable, Iterator
from io import BytesIO

from isal import igzip_lib

from crawler.net.errors import BadEncoding, TooLarge

ACCEPT_ENCODING = b"gzip, deflate, br, zstd"

MAX_CODINGS = 4
_STEP_BYTES = 256 * 1024
# Input goes in by slices, since a decoder copies all that follows the end of each member.
_SLICE_BYTES = 16 * 1024
_MAX_MEMBERS = 10_000
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_ZSTD_MAX_WINDOW_LOG = 25
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_CUT_SHORT = "the compressed body is cut short"


def decompress(body: bytes, content_encoding: bytes, max_bytes: int) -> bytes:
    """The decoded body. A `max_bytes` of 0 means no limit.

    Unknown codings are passed over, as browsers do: servers put such things as "utf-8" and "none" there.
    """
    names = (name.strip() for name in content_encoding.lower().split(b","))
    decoders = [_DECODERS[name] for name in names if name in _DECODERS]
    if len(decoders) > MAX_CODINGS:
        raise BadEncoding(f"the body is compressed more than {MAX_CODINGS} times")
    for decoder in reversed(decoders):
        try:
            body = _collect(decoder(body), max_bytes) if body else body
        except BadEncoding:
            if not _is_plain_text(body):
                raise
    if max_bytes and len(body) > max_bytes:
        raise TooLarge(f"the body is larger than {max_bytes} bytes")
    return body


def _collect(pieces: Iterator[bytes], max_bytes: int) -> bytes:
    output = BytesIO()
    for piece in pieces:
        if max_bytes and output.tell() + len(piece) > max_bytes:
            raise TooLarge(f"the body is larger than {max_bytes} bytes once decompressed")
        output.write(piece)
    return output.getvalue()


def _is_plain_text(body: bytes) -> bool:
    return not _ZSTD_MAGIC.match(body) and not _CONTROL_BYTES.search(body, 0, 1024)


def _gzip(body: bytes) -> Iterator[bytes]:
    if not body.startswith(_GZIP_MAGIC):
        # Either deflate under the wrong name, or a file that some proxy has already unpacked.
        yield from _inflate(body, zlib.MAX_WBITS) if _has_zlib_header(body) else [body]
        return
    position = 0
    for _ in range(_MAX_MEMBERS):
        decoder = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP)
        while not decoder.eof:
            data = body[position : position + _SLICE_BYTES] if decoder.needs_input else b""
            position += len(data)
            try:
                piece = decoder.decompress(data, _STEP_BYTES)
            except igzip_lib.IsalError:
                raise BadEncoding("the body is not valid gzip") from None
            if not (data or piece or decoder.eof) and position >= len(body):
                raise BadEncoding(_CUT_SHORT)
            yield piece
        position -= len(decoder.unused_data)
        if not body.startswith(_GZIP_MAGIC + b"\x08", position):
            return
    raise BadEncoding("the body has too many gzip members")


def _has_zlib_header(body: bytes) -> bool:
    return body[0] & 0x8F == 8 and int.from_bytes(body[:2]) % 31 == 0 and not _is_plain_text(body)


def _deflate(body: bytes) -> Iterator[bytes]:
    if body.startswith(_GZIP_MAGIC):
        return _gzip(body)
    return _inflate(body, zlib.MAX_WBITS if _has_zlib_header(body) else -zlib.MAX_WBITS)


def _inflate(body: bytes, window_bits: int) -> Iterator[bytes]:
    decoder = zlib.decompressobj(window_bits)
    while not decoder.eof:
        try:
            piece = decoder.decompress(body, _STEP_BYTES)
        except zlib.error:
            raise BadEncoding("the body is not valid deflate") from None
        if not piece and not decoder.eof:
            raise BadEncoding(_CUT_SHORT)
        body = decoder.unconsumed_tail
        yield piece


def _brotli(body: bytes) -> Iterator[bytes]:
    import brotli

    decoder = brotli.Decompressor()
    try:
        while not decoder.is_finished():
            piece = decoder.process(body, output_buffer_limit=_STEP_BYTES)
            if not piece and not decoder.is_finished():
                raise BadEncoding(_CUT_SHORT)
            body = b""
            yield piece
    except brotli.error:
        raise BadEncoding("the body is not valid brotli") from None


def _zstd(body: bytes) -> Iterator[bytes]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    position = 0
    for _ in range(_MAX_MEMBERS):
        decoder = zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: _ZSTD_MAX_WINDOW_LOG})
        while not decoder.eof:
            data = body[position : position + _SLICE_BYTES] if decoder.needs_input else b""
            position += len(data)
            try:
                piece = decoder.decompress(data, _STEP_BYTES)
            except zstd.ZstdError:
                raise BadEncoding("the body is not valid zstd") from None
            if not (data or piece or decoder.eof) and position >= len(body):
                raise BadEncoding(_CUT_SHORT)
            yield piece
        position -= len(decoder.unused_data)
        if not _ZSTD_MAGIC.match(body, position):
            return
    raise BadEncoding("the body has too many zstd frames")


_DECODERS: dict[bytes, Callable[[bytes], Iterator[bytes]]] = {
    b"gzip": _gzip,
    b"x-gzip": _gzip,
    b"deflate": _deflate,
    b"br": _brotli,
    b"zstd": _zstd,
}
