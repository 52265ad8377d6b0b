"""A reply, read once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from crawler.content.encoding import decode_text
from crawler.content.html.document import Document, parse_html, read_refresh, robots_directives
from crawler.content.sniff import kind_of
from crawler.content.urls import decode_url

Header = Callable[[bytes], Sequence[bytes]]  # the values of a reply's header, by its name


@dataclass(slots=True)
class Reading:
    url: str
    kind: str  # see `kind_of`
    content_type: str
    body: bytes
    document: Document | None = None
    title: str | None = None
    text: str | None = None
    noindex: bool = False
    nofollow: bool = False
    rendered: bool = False  # by a browser, so that `#/routes` are pages of their own
    # Why a part could not be extracted, by its name: "pdf", "markdown", "field price"...
    problems: dict[str, str] = field(default_factory=dict)


def read_reply(url: str, header: Header, body: bytes, agent: str, *, anchors: bool = False) -> Reading:
    """`body` is decompressed."""
    content_type = content_type_in(header)
    reading = Reading(url, kind_of(content_type, body), content_type, body)
    if tags := header(b"X-Robots-Tag"):
        reading.noindex, reading.nofollow = robots_directives([tag.decode("latin-1") for tag in tags], agent)
    if reading.kind == "html":
        document = reading.document = parse_html(body, url, content_type, agent=agent, anchors=anchors)
        if refresh := header(b"Refresh"):
            read_refresh(document, decode_url(refresh[-1]), url)
        reading.title, reading.text = document.title, document.text
        reading.noindex |= document.noindex
        reading.nofollow |= document.nofollow
    elif reading.kind == "text":
        reading.text = decode_text(body, content_type)
    return reading


def content_type_in(header: Header) -> str:
    values = header(b"Content-Type")
    return values[-1].decode("latin-1") if values else ""
