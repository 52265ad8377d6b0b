"""Learns which unmarked boxes beside a page's text rotate.

One fetch cannot tell such a box from content. So each is sketched, and one that is wholly replaced on two visits
running stops counting.
"""

import re
import struct
from itertools import pairwise
from typing import NamedTuple

from selectolax.lexbor import LexborNode
from xxhash import xxh64_intdigest

from crawler.content.regions.region import Inside, Region

MAX_SIDE_BOXES = 8
MAX_DEPTH = 8
MAX_CHILDREN = 24
MIN_WORDS = 6
MAX_SIDE_BOX_CHARS = 2000
# The child that holds this share of the text leads to the core; its siblings are side boxes.
CORE_SHARE = 0.6
MIN_CORE_CHARS = 400
SKETCH_SIZE = 8
REPLACEMENTS_TO_ROTATE = 2

_CONTAINERS = {"div", "section", "blockquote", "figure"}
_ALWAYS_COUNTS = re.compile(r"[$€£¥]\s?\d|\A\s*+(?:latest|recent|breaking|news|updates|status|comments)\b", re.I)
_LAYOUT = struct.Struct(f"<BI{SKETCH_SIZE}H")


class SideBox(NamedTuple):
    """What is remembered of a box beside a page's text, to tell whether it rotates."""

    replacements: int  # how many times running
    digest: int
    sketch: tuple[int, ...]  # the lowest hashes of its pairs of words

    def to_bytes(self) -> bytes:
        return _LAYOUT.pack(self.replacements, self.digest, *self.sketch)


def read_side_boxes(stored: bytes) -> list[SideBox]:
    if len(stored) % _LAYOUT.size:
        return []
    return [SideBox(fields[0], fields[1], fields[2:]) for fields in _LAYOUT.iter_unpack(stored)]


def find_side_boxes(region: Region, articles: list[LexborNode]) -> list[LexborNode]:
    size = len(region.text())
    found: list[LexborNode] = []
    node = region.root
    # All of <main> is content, unless an <article> within it says otherwise.
    if size < MIN_CORE_CHARS or (node.tag not in ("body", "article") and not any(map(Inside(node), articles))):
        return found
    for _ in range(MAX_DEPTH):
        children = list(node.iter())
        if not 0 < len(children) <= MAX_CHILDREN:
            break
        if len(children) == 1:
            node = children[0]
            continue
        texts = [region.text_of(child) for child in children]
        core = max(texts, key=len)
        if len(core) < CORE_SHARE * size:
            break
        for child, text in zip(children, texts, strict=True):
            if text is core:
                node = child
            elif child.tag in _CONTAINERS and _may_rotate(text):
                found.append(child)
        if node.tag == "article":
            break
    return found[:MAX_SIDE_BOXES]


def _may_rotate(text: str) -> bool:
    return len(text) <= MAX_SIDE_BOX_CHARS and len(text.split()) >= MIN_WORDS and not _ALWAYS_COUNTS.search(text)


def sketch_side_box(content: bytes) -> SideBox:
    words = content.partition(b"\0")[0].split()
    hashes = sorted({xxh64_intdigest(first + second) & 0xFFFF for first, second in pairwise(words)}) or [0]
    return SideBox(0, xxh64_intdigest(content) & 0xFFFFFFFF, tuple((hashes * SKETCH_SIZE)[:SKETCH_SIZE]))


def compare_side_box(old: SideBox, new: SideBox) -> tuple[bool, SideBox]:
    """Whether the difference between two versions of a box counts, and what to remember."""
    rotates = old.replacements >= REPLACEMENTS_TO_ROTATE
    if old.digest == new.digest:
        return False, new._replace(replacements=old.replacements if rotates else 0)
    # A box keeps its heading, so a little may be shared.
    if len(set(old.sketch) & set(new.sketch)) > len(set(new.sketch)) // 4:
        return True, new
    replacements = min(old.replacements + 1, REPLACEMENTS_TO_ROTATE)
    return replacements < REPLACEMENTS_TO_ROTATE, new._replace(replacements=replacements)
