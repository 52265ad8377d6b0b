"""Finds a page's content: what is left without menus, advertisements and boxes of related stories."""

import re

from selectolax.lexbor import LexborNode

from crawler.content.html.elements import Elements
from crawler.content.regions.box_labels import labelled_boxes
from crawler.content.regions.box_names import named_boxes
from crawler.content.regions.region import Inside, Region, outermost

# Boxes of one kind that hold more of the text than this are what the page is for.
MAX_BOX_SHARE = 0.8
# A <main> smaller than both of these is only a shell.
MIN_MAIN_CHARS, MIN_MAIN_SHARE = 200, 0.02
MAX_BOXES = 300
MAX_COUNTER_CHARS = 60

_COUNTER_NAME = re.compile("clock|timeago|countdown|views|.*count(?:er)?")
_CONTENT_ASIDE = re.compile(r"note|infobox|warning|caution|admonition|callout|price|buy", re.I)
_PRICE = re.compile(r"[$€£¥]\s?\d|\d\s?(?:[€£]|USD|EUR|GBP)")


def content_of(body: LexborNode, elements: Elements, ignored: list[LexborNode]) -> Region:
    main = next(filter(Inside(body), elements["main"]), None) or body.css_first("[role=main]")
    region = Region(main or body, ignored)
    if len(region.text()) < MIN_MAIN_CHARS and len(region.text().strip()) < MIN_MAIN_SHARE * len(body.text()):
        region = Region(body, ignored)
    limit = MAX_BOX_SHARE * len(region.text())
    for kind, boxes in named_boxes(region.root).items():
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
