"""Reads an archived reply as the crawl read it."""

from typing import TYPE_CHECKING, Any

from crawler.archive.capture import Capture
from crawler.content.item import build_page
from crawler.content.page import Reading, content_type_in, read_reply
from crawler.net.compression import decompress
from crawler.net.errors import BadEncoding, TooLarge

if TYPE_CHECKING:
    from crawler.extract.extractor import Extractor

# The crawl's own limit was met when the reply arrived; this one only guards against a damaged archive.
_MAX_BYTES = 256 * 1024 * 1024


def page_of(capture: Capture, agent: str, extractor: "Extractor") -> dict[str, Any]:
    """The item that the capture gave, with the extractor's optional fields."""
    read = capture.facts.get("read")
    reading = None if read in ("status", "nothing") else read_captured(capture, agent)
    status = None if read == "nothing" else capture.status
    if reading:
        reading.rendered = capture.rendered is not None
    added = extractor.derive(reading)
    page = {**build_page(capture.url, status, capture.fetched_at, reading, capture.facts), **added}
    if "fields" in added:
        page["field_changes"] = capture.facts.get("field_changes", {})
    return page


def read_captured(capture: Capture, agent: str, *, anchors: bool = False) -> Reading | None:
    """None if no reply came or its body cannot be decoded. The body of an error is not read."""
    if capture.status is None:
        return None

    def header(name: bytes) -> list[bytes]:
        return [value for key, value in capture.headers if key.lower() == name.lower()]

    def rendered_header(name: bytes) -> list[bytes]:
        return [b"text/html; charset=utf-8"] if name == b"Content-Type" else header(name)

    if not 200 <= capture.status < 300 or capture.same_as or capture.facts.get("read") == "headers":
        return Reading(capture.url, "other", content_type_in(header), b"")
    if capture.rendered is not None:
        return read_reply(capture.url, rendered_header, capture.rendered, agent, anchors=anchors)
    try:
        body = decompress(capture.body, b",".join(header(b"Content-Encoding")), _MAX_BYTES)
    except (BadEncoding, TooLarge):
        return None
    return read_reply(capture.url, header, body, agent, anchors=anchors)
