"""Reads the reply heads that llhttp refuses and browsers accept."""

import re
from typing import NamedTuple

from scrapy.exceptions import DownloadFailedError

from crawler.net.http.request_head import TOKEN

_STATUS_LINE = re.compile(rb"(?:HTTP(?:/(\d(?:\.\d)?))?|ICY)[ \t]+([1-9]\d\d)(?!\d)", re.IGNORECASE)


class RepairedHead(NamedTuple):
    """The header fields recovered from a malformed head, and a valid head to parse in its place."""

    fields: dict[bytes, list[bytes]]
    # A well-formed head with the same status and framing, from which llhttp can go on to read the body.
    well_formed: bytes


def repair_head(head: bytes) -> RepairedHead:
    status_line, *lines = head.split(b"\n")
    status = _STATUS_LINE.match(status_line)
    if not status:
        raise DownloadFailedError("the reply is not an HTTP response")
    fields = _fields(lines)
    version = b"1.1" if status[1] == b"1.1" else b"1.0"
    # A server this careless may have miscounted too, so its connection is not used again.
    well_formed = b"HTTP/%b %b \r\nConnection: close\r\n%b\r\n" % (version, status[2], _framing(fields))
    return RepairedHead(fields, well_formed)


def _fields(lines: list[bytes]) -> dict[bytes, list[bytes]]:
    unfolded: list[list[bytes]] = []
    for line in lines:
        if unfolded and line.startswith((b" ", b"\t")):
            unfolded[-1].append(line.strip())
        else:
            unfolded.append([line.strip()])
    fields: dict[bytes, list[bytes]] = {}
    for pieces in unfolded:
        name, colon, value = b" ".join(pieces).replace(b"\r", b" ").replace(b"\0", b" ").partition(b":")
        name = name.strip()
        if colon and TOKEN.fullmatch(name):
            fields.setdefault(name.title(), []).append(value.strip())
    return fields


def _framing(fields: dict[bytes, list[bytes]]) -> bytes:
    if b"chunked" in b",".join(fields.get(b"Transfer-Encoding", ())).lower():
        fields.pop(b"Content-Length", None)
        return b"Transfer-Encoding: chunked\r\n"
    stated = [part.strip() for part in b",".join(fields.pop(b"Content-Length", ())).split(b",")]
    lengths = {int(part) for part in stated if part.isdigit() and len(part) < 19}
    if len(lengths) > 1:
        raise DownloadFailedError("the reply states different lengths")
    if not lengths:
        return b""
    length = b"%d" % lengths.pop()
    fields[b"Content-Length"] = [length]
    return b"Content-Length: %b\r\n" % length
