"""Finds the boxes that only their text gives away: "Related stories", or nothing but a clock or a token."""

import re
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler.content.clock_patterns import EXACT_MOMENT, EXACT_TIME
from crawler.content.html.elements import BLOCK_MARK
from crawler.content.regions.region import Region

MAX_ELEMENTS = 20_000
MAX_LABELS = 100
# More text than this under a label is the article itself.
MAX_BOX_CHARS, MAX_HEADED_BOX_CHARS = 500, 3000
MAX_PADDED_CHARS = 120  # a label, with the indentation around it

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
_LABEL_OR_NOISE = re.compile(rf"(?P<label>{_LABEL})(?::.*|[?…]?)|{_CLOCK}|{_TOKEN}")
_HEADINGS = {"h2", "h3", "h4", "h5", "h6"}
# Not list items, definitions or cells: what stands alone in those is data.
_BLOCKS = {"div", "p", "header", "blockquote", "center", "section", *_HEADINGS}
_INLINE = {"span", "b", "strong", "small", "time"}


def labelled_boxes(region: Region) -> list[LexborNode]:
    # Most pages have none, and their text shows that sooner than their tree.
    blocks = region.text().split(BLOCK_MARK)
    short = {
        block[:MAX_PADDED_CHARS] for block in blocks if len(block) < MAX_PADDED_CHARS or ":" in block[:MAX_PADDED_CHARS]
    }
    if not any(map(_label_or_noise, short)):
        return []
    boxes: list[LexborNode] = []
    for node in islice(region.root.traverse(), 1, MAX_ELEMENTS):
        if not _is_line(node):
            continue
        text = node.text(separator=" ").strip()
        match = _label_or_noise(text[:MAX_PADDED_CHARS])
        if not match:
            continue
        if match["label"] and len(text) <= len(match["label"]) + 3:
            boxes += _box_under(node, region.root)
        elif node.tag not in _HEADINGS:
            boxes.append(node)
        if len(boxes) >= MAX_LABELS:
            break
    return boxes


def _label_or_noise(text: str) -> re.Match[str] | None:
    return _LABEL_OR_NOISE.fullmatch(" ".join(text.lower().split()))


def _is_line(node: LexborNode) -> bool:
    """A block with no block inside it, or an inline element that stands between blocks."""
    if node.tag in _BLOCKS:
        return BLOCK_MARK not in node.text(deep=False)
    parent = node.parent
    if node.tag not in _INLINE or parent is None or parent.tag not in ("body", "main", "div", "section"):
        return False
    return _ends_block(node, "prev") and _ends_block(node, "next")


def _ends_block(node: LexborNode, direction: str) -> bool:
    """Whether only white space parts a node from the edge of its block."""
    for _ in range(3):
        node = getattr(node, direction)
        if node is None or BLOCK_MARK in (node.text_content or ""):
            return True
        if not node.is_empty_text_node:
            break
    return False


def _box_under(label: LexborNode, root: LexborNode) -> list[LexborNode]:
    parent = label.parent
    if parent is not None and parent.mem_id != root.mem_id and next(parent.iter()).mem_id == label.mem_id:
        limit = MAX_HEADED_BOX_CHARS if label.tag in _HEADINGS else MAX_BOX_CHARS
        if len(parent.text(strip=True)) <= limit:
            return [parent]
    following = label.next
    while following is not None and not following.is_element_node:
        following = following.next
    # An advertisement's label is often all that there is of it, and the article goes on below.
    if following is not None and (label.tag in _HEADINGS or following.tag in ("ul", "ol", "blockquote")):
        return [label, following]
    return [label]
