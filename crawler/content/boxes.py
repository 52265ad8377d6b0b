"""Cuts a page down to its content: no scripts, menus, advertisements or boxes of related stories.

Everything here changes the tree that it is given.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler.content.noise import BREAK, EXACT_MOMENT, EXACT_TIME

INVISIBLE = "script,style,noscript,template,iframe,svg,textarea"
# Boxes of one kind that hold more of the text than this are what the page is for.
MAX_BOX_SHARE = 0.8
MIN_MAIN_SHARE = 0.1
MAX_BOXES = 300
MAX_TEXT_NODES = 50_000
MAX_COUNTER_CHARS = 60
MAX_NAME_CHARS = 200

_CANDIDATES = "div,section,ul,ol,nav,aside,footer,header,blockquote,ins,p[class],span[id]"
_SMALL_CANDIDATES = "span[class*=view],span[class*=count],span[class*=ago],span[class*=clock]"
_ROLES = {"navigation": "nav", "complementary": "aside", "contentinfo": "footer", "timer": "clock"}
_BOX_NAME = re.compile(
    r"\b(related|recommend(?:ed|ations?)|suggest(?:ed|ions)|trending|popular|most (?:read|viewed)|also (?:like|read)"
    r"|ads?|adverts?|advertisements?|adsbygoogle|adsense|adslot|sponsor(?:ed|s)?|promo|outbrain|taboola|upsells?"
    r"|qotd|of the day|random|rotat(?:ing|or)|sidebar|navbar|footer|cookie (?:banner|notice|consent)"
    r"|clock|timeago|countdown|views|(?:view|hit|visitor|visit) ?count(?:er)?)\b"
)
_COUNTER_NAME = re.compile("clock|timeago|countdown|views|.*count(?:er)?")
# "has-sidebar" and "tag-popular" describe the content itself; so do a promotion's price and a footnote.
_DESCRIBES_CONTENT = re.compile(r"^(?:has|with|no|is|tag|category)\b|\b(?:price|code|free)\b")
_CONTENT_ASIDE = re.compile(r"note|infobox|warning|caution|admonition|callout|price|buy", re.I)
_PRICE = re.compile(r"[$€£¥]\s?\d|\d\s?(?:[€£]|USD|EUR|GBP)")
_WORD_BREAK = re.compile(r"[-_]+|(?<=[a-z])(?=[A-Z])")

_THINGS = r"(?:stories|articles|posts|products|links|content|news|items|videos|pages|reading)"
_LABEL = (
    rf"(?:related|recommended|suggested|similar|popular|trending|sponsored|promoted)(?: {_THINGS}| now| for you)?"
    rf"|random (?:{_THINGS}|quote|article|post|fact|tip)|most (?:read|popular|viewed|shared)|more {_THINGS}"
    r"|you (?:may|might) (?:also )?(?:like|enjoy)|(?:customers|people|readers) also \w{1,10}|read (?:next|also)"
    r"|also read|advertisement|ads?|(?:quote|tip|thought|joke|fact) of the (?:day|moment)|did you know"
    r"|anzeige|werbung|ähnliche artikel|publicité|à lire aussi|publicidad|artículos relacionados"
)
_CLOCK = rf"{EXACT_MOMENT}|(?=\d\d){EXACT_TIME}|\d:\d\d:\d\d [ap]m"
_TOKEN = r"[\da-f]{16,32}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_TELLTALE = re.compile(
    rf"{BREAK}[ \t\n]*+(?:(?P<label>{_LABEL})(?::|[?…]?[ \t\n]*+(?={BREAK}))|(?:{_CLOCK}|{_TOKEN})[ \t\n]*+(?={BREAK}))"
)
_INLINE = {"span", "b", "strong", "em", "i", "small", "time", "font"}
_HEADINGS = {"h2", "h3", "h4", "h5", "h6"}


def remove(nodes: Iterable[LexborNode]) -> None:
    for node in nodes:
        node.decompose(recursive=False)


def content_of(body: LexborNode) -> LexborNode:
    """The element that holds the page's content, with the boxes inside it removed."""
    root = body
    mains = body.css("main") or body.css("[role=main]")
    if len(mains) == 1 and len(mains[0].text()) > MIN_MAIN_SHARE * len(body.text()):
        root = mains[0]
    text = root.text(separator=BREAK)
    kinds = _named_boxes(root, "".join(filter(text.__contains__, "0123456789")) != "")
    if _TELLTALE.search(f"{BREAK}{text.lower()}{BREAK}"):
        kinds["labelled"] = _labelled_boxes(root)
    limit = MAX_BOX_SHARE * _size(root) if kinds else 0
    for kind, boxes in kinds.items():
        boxes = [box for box in boxes[:MAX_BOXES] if not _holds_content(box, kind)]
        if kind == "nav" or sum(map(_size, _outermost(boxes))) <= limit:
            remove(boxes)
    return root


def _size(node: LexborNode) -> int:
    return len(node.text(strip=True))


def _outermost(boxes: list[LexborNode]) -> list[LexborNode]:
    ids = {box.mem_id for box in boxes}
    outermost = []
    for box in boxes:
        ancestor = box.parent
        while ancestor is not None and ancestor.mem_id not in ids:
            ancestor = ancestor.parent
        if ancestor is None:
            outermost.append(box)
    return outermost


def _holds_content(box: LexborNode, kind: str) -> bool:
    if _COUNTER_NAME.fullmatch(kind):
        text = box.text(strip=True)
        return len(text) > MAX_COUNTER_CHARS or bool(_PRICE.search(text))
    if kind not in ("nav", "footer") and box.css_first("h1,main") is not None:
        return True
    if kind not in ("aside", "sidebar"):
        return False
    # A shop's "buy" box is often beside the text. An advertisement that shows a price is a link.
    named = _CONTENT_ASIDE.search(box.attributes.get("class") or "")
    return bool(named or (box.css_first("a") is None and _PRICE.search(box.text())))


def _named_boxes(root: LexborNode, has_digits: bool) -> dict[str, list[LexborNode]]:
    """Boxes known by their tag, role, class or id, grouped by kind."""
    kinds = defaultdict(list)
    for node in root.css(f"{_CANDIDATES},{_SMALL_CANDIDATES}" if has_digits else _CANDIDATES):
        attributes, tag = node.attributes, node.tag
        kind = _kind_named(names[:MAX_NAME_CHARS]) if (names := attributes.get("class")) else None
        # A section's id is made from its heading, so it says what the text is about.
        if not kind and (name := attributes.get("id")) and not (tag == "section" and name.count("-") > 1):
            kind = _kind_named(name[:MAX_NAME_CHARS])
        if not kind:
            kind = tag if tag in ("nav", "aside", "footer") else _ROLES.get(attributes.get("role") or "")
        if kind and node.mem_id != root.mem_id:
            kinds[kind].append(node)
    return kinds


@lru_cache(maxsize=4096)
def _kind_named(names: str) -> str | None:
    for name in names.split():
        words = _WORD_BREAK.sub(" ", name).lower()
        if (match := _BOX_NAME.search(words)) and not _DESCRIBES_CONTENT.search(words):
            return match[1]
    return None


def _labelled_boxes(root: LexborNode) -> list[LexborNode]:
    """Boxes that announce themselves ("Related stories"), and those that hold only a clock or a token."""
    boxes = []
    for node in islice(root.traverse(include_text=True), MAX_TEXT_NODES):
        text = node.text_content
        if not text or not (match := _TELLTALE.match(f"{BREAK}{text.lower()}{BREAK}")):
            continue
        block = node
        while (parent := block.parent) is not None and (block is node or block.tag in _INLINE):
            if parent.tag == "body":
                break
            block = parent
        if match["label"] and block.text(strip=True).lower().startswith(match["label"]):
            boxes += _box_under(block, root, alone=len(block.text(strip=True)) <= len(match["label"]) + 1)
        elif block.tag in {"div", "p", *_INLINE} and block.text(strip=True) == text.strip():
            boxes.append(block)
        if len(boxes) >= MAX_BOXES:
            break
    return [box for box in boxes if box.mem_id != root.mem_id]


def _box_under(label: LexborNode, root: LexborNode, *, alone: bool) -> list[LexborNode]:
    if label.tag not in {"div", "p", "header", "blockquote", *_HEADINGS, *_INLINE}:
        return []
    if not alone:
        return [] if label.tag in _HEADINGS else [label]
    parent = label.parent
    if (
        parent is not None
        and parent.mem_id != root.mem_id
        and parent.text(strip=True).startswith(label.text(strip=True))
    ):
        return [parent]
    following = label.next
    while following is not None and not following.is_element_node:
        following = following.next
    # An advertisement's label is often all that there is of it, and the article goes on below.
    is_list = following is not None and following.tag in ("ul", "ol", "blockquote")
    return [label, following] if following is not None and (is_list or label.tag in _HEADINGS) else [label]
