"""Finds a page's content: what is left without menus, advertisements and boxes of related stories."""

import re
from collections import defaultdict
from functools import lru_cache
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.content.box_labels import labelled_boxes
from crawler.content.region import Region, outermost

# Boxes of one kind that hold more of the text than this are what the page is for.
MAX_BOX_SHARE = 0.8
# A <main> smaller than both of these is only a shell.
MIN_MAIN_CHARS, MIN_MAIN_SHARE = 200, 0.02
MAX_BOXES = 300
MAX_ELEMENTS = 100_000
MAX_COUNTER_CHARS = 60
MAX_NAME_CHARS = 200

_FURNITURE = {"nav", "aside", "footer"}
_CANDIDATES = {
    LexborHTMLParser("").create_node(tag).tag_id: tag
    for tag in (*_FURNITURE, "div", "section", "ul", "ol", "p", "blockquote", "ins", "span", "small", "td")
}
_ROLES = {"navigation": "nav", "complementary": "aside", "contentinfo": "footer", "timer": "clock"}
_BOX_NAME = re.compile(
    r"\b(related|recommend(?:ed|ations?)|suggest(?:ed|ions)|trending|popular|most (?:read|viewed)|also (?:like|read)"
    r"|ads?|adverts?|advertisements?|adsbygoogle|adsense|adslot|sponsor(?:ed|s)?|promo|outbrain|taboola|upsells?"
    r"|qotd|of the day|random|rotat(?:ing|or)|sidebar|navbar|footer|cookie (?:banner|notice|consent)"
    r"|clock|timeago|countdown|views|(?:view|hit|visitor|visit) ?count(?:er)?)\b"
)
_FILLER = frozenset(
    {"articles", "banner", "block", "bottom", "box", "container", "content", "items", "left", "links", "list", "news"}
    | {"page", "posts", "products", "quote", "right", "site", "slot", "stories", "tip", "top", "widget", "1", "2", "3"}
)
_COUNTER_NAME = re.compile("clock|timeago|countdown|views|.*count(?:er)?")
# "has-sidebar" and "tag-popular" describe the content itself; so do a promotion's price and a footnote.
_DESCRIBES_CONTENT = re.compile(r"^(?:has|with|no|is|tag|category)\b|\b(?:price|code|free)\b")
_CONTENT_ASIDE = re.compile(r"note|infobox|warning|caution|admonition|callout|price|buy", re.I)
_PRICE = re.compile(r"[$€£¥]\s?\d|\d\s?(?:[€£]|USD|EUR|GBP)")
_WORD_BREAK = re.compile(r"[-_]+|(?<=[a-z])(?=[A-Z0-9])")

_MAX_PLAIN = 8192
_plain: set[str] = set()  # classes that name no box


def content_of(body: LexborNode, ignored: list[LexborNode]) -> Region:
    region = Region(body.css_first("main") or body.css_first("[role=main]") or body, ignored)
    if len(region.text()) < MIN_MAIN_CHARS and len(region.text().strip()) < MIN_MAIN_SHARE * len(body.text()):
        region = Region(body, ignored)
    limit = MAX_BOX_SHARE * len(region.text())
    for kind, boxes in _named_boxes(region.root).items():
        _cut(region, kind, boxes, limit)
    _cut(region, "labelled", labelled_boxes(region), limit)
    return region


def _cut(region: Region, kind: str, boxes: list[LexborNode], limit_chars: float) -> None:
    boxes = outermost([box for box in boxes[:MAX_BOXES] if not _holds_content(box, kind)])
    if kind == "nav" or sum(len(region.text_of(box)) for box in boxes) <= limit_chars:
        region.cut(boxes)


def _holds_content(box: LexborNode, kind: str) -> bool:
    if _COUNTER_NAME.fullmatch(kind):
        text = box.text(strip=True)
        return len(text) > MAX_COUNTER_CHARS or bool(_PRICE.search(text))
    if kind not in ("nav", "footer") and box.css_first("h1,main") is not None:
        return True
    if kind in ("popular", "recommended"):
        # The highlighted card of a price list has at most its "buy" link.
        return len(box.css("a")) <= 1 and box.css_first("img") is None and bool(_PRICE.search(box.text()))
    if kind not in ("aside", "sidebar"):
        return False
    # A shop's "buy" box is often beside the text. An advertisement that shows a price is a link.
    named = _CONTENT_ASIDE.search(box.attributes.get("class") or "")
    return bool(named or (box.css_first("a") is None and _PRICE.search(box.text())))


def _named_boxes(root: LexborNode) -> dict[str, list[LexborNode]]:
    """Boxes known by their tag, role, class or id, grouped by kind."""
    kinds = defaultdict(list)
    for node in islice(root.traverse(), 1, MAX_ELEMENTS):
        if (tag := _CANDIDATES.get(node.tag_id)) is None:
            continue
        attributes = node.attributes
        # Most have only a class, and one that was met before.
        if tag not in _FURNITURE and (not attributes or (len(attributes) == 1 and attributes.get("class") in _plain)):
            continue
        kind = _kind_named(names[:MAX_NAME_CHARS]) if (names := attributes.get("class")) else None
        if names and not kind and len(names) <= MAX_NAME_CHARS:
            if len(_plain) >= _MAX_PLAIN:
                _plain.clear()
            _plain.add(names)
        if not kind and (name := attributes.get("id")):
            kind = _kind_named(name[:MAX_NAME_CHARS], whole=True)
        if not kind and "role" in attributes:
            kind = _ROLES.get(attributes["role"] or "")
        if kind or tag in _FURNITURE:
            kinds[kind or tag].append(node)
    return kinds


@lru_cache(maxsize=8192)
def _kind_named(names: str, *, whole: bool = False) -> str | None:
    """An id is often made from a heading, such as "random-numbers", so the whole of it must name a box."""
    for name in names.split():
        words = _WORD_BREAK.sub(" ", name).lower()
        match = _BOX_NAME.search(words)
        if not match or _DESCRIBES_CONTENT.search(words):
            continue
        if not whole or (words != "random" and _FILLER.issuperset(_BOX_NAME.sub("", words).split())):
            return match[1]
    return None
