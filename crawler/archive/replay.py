"""Reads an archived reply as the crawl read it."""

from typing import TYPE_CHECKING, Any

from crawler.archive.records import Capture
from crawler.content.item import build_page
from crawler.content.reading import Reading, read_reply
from crawler.net.compression import decompress
from crawler.net.errors import BadEncoding, TooLarge

if TYPE_CHECKING:
    from crawler.content.extras import Extractor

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

    def header(name: bytes) -> list[str]:
        return [value.decode("latin-1") for key, value in capture.headers if key.lower() == name]

    content_type = "".join(header(b"content-type")[-1:])
    if not 200 <= capture.status < 300 or capture.same_as or capture.facts.get("read") == "headers":
        return Reading(capture.url, "other", content_type, b"")
    if capture.rendered is not None:
        content_type, body = "text/html; charset=utf-8", capture.rendered
    else:
        try:
            body = decompress(capture.body, ",".join(header(b"content-encoding")).encode("latin-1"), _MAX_BYTES)
        except (BadEncoding, TooLarge):
            return None
    tags, refresh = header(b"x-robots-tag"), "".join(header(b"refresh")[-1:])
    return read_reply(capture.url, content_type, body, tags, agent, anchors=anchors, refresh=refresh)
