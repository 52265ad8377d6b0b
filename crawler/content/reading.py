"""A reply, read once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from crawler.content.encoding import decode_text
from crawler.content.html import Document, parse_html, read_refresh, robots_directives
from crawler.content.sniff import kind_of
from crawler.content.stepwise import Steps, Stepwise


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


@Stepwise
def read_reply(
    url: str,
    content_type: str,
    body: bytes,
    robots_tags: Sequence[str],
    agent: str,
    *,
    anchors: bool = False,
    refresh: str = "",
) -> Steps[Reading]:
    """`body` is decompressed. `robots_tags` are the X-Robots-Tag headers, and `refresh` is the Refresh header."""
    reading = Reading(url, kind_of(content_type, body), content_type, body)
    if robots_tags:
        reading.noindex, reading.nofollow = robots_directives(robots_tags, agent)
    if reading.kind == "html":
        document = reading.document = yield from parse_html.steps(body, url, content_type, agent=agent, anchors=anchors)
        if refresh:
            read_refresh(document, refresh, url)
        reading.title, reading.text = document.title, document.text
        reading.noindex |= document.noindex
        reading.nofollow |= document.nofollow
    elif reading.kind == "text":
        reading.text = decode_text(body, content_type)
    return reading
