"""Spares the guard and the parser a page's long scripts and style sheets, which are often most of its bytes.

They are found by a plain search, which a comment or an attribute can fool. So each leaves a mark, and the shortened
page counts only if the parser finds every mark as the whole text of a script or a style sheet.
"""

import os
import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from crawler.content.elements import Elements
from crawler.content.scanning import places_of_any

MIN_CODE_BYTES = 2048

_MARK = os.urandom(12).hex()
_START = re.compile(rb"<s(?:cript|tyle)(?:\s[^<>]{0,500}+)?>")
_MAY_BE_JSON_LD = re.compile(rb"ld\+json|&", re.I)  # its dates are read, and some servers escape the "+"
_SCRIPT_END, _STYLE_END, _INNER_SCRIPT = (re.compile(text, re.I) for text in (b"</script", b"</style", b"<script"))


class Shortened(NamedTuple):
    html: bytes
    cuts: int
    lost_tags: bool  # some of what was cut would be markup within SVG or MathML

    def redeem_marks(self, tree: LexborHTMLParser, elements: Elements) -> bool:
        """Remove the marks from the parsed page. False unless each stood for nothing but code."""
        holders = [node for node in elements["script"] + elements["unseen"] if node.tag in ("script", "style")]
        marks = [text for node in holders if node.text(deep=False) == _MARK and (text := node.first_child)]
        for mark in marks:
            mark.decompose()
        is_foreign = self.lost_tags and tree.css_first("svg script, svg style, math script, math style")
        return len(marks) == self.cuts and not is_foreign


def without_long_code(html: bytes) -> Shortened | None:
    """None if there is nothing to cut."""
    kept, kept_to, position, lost_tags = [], 0, 0, False
    for at in places_of_any(html, (b"<script", b"<style")):
        if at < position or not (start := _START.match(html, at)):
            continue
        # A search for one byte is much the fastest, and data and style sheets hold no "<".
        first_sign = html.find(b"<", start.end())
        end = (_SCRIPT_END if start[0].startswith(b"<script") else _STYLE_END).search(
            html, max(first_sign, start.end())
        )
        if end is None:
            break
        position = end.start()
        if position - start.end() < MIN_CODE_BYTES or _MAY_BE_JSON_LD.search(start[0]):
            continue
        # After "<!--" and "<script", a script does not stop at the next end tag.
        if (comment := html.find(b"<!--", first_sign, position)) >= 0 and _INNER_SCRIPT.search(html, comment, position):
            continue
        kept.append(html[kept_to : start.end()])
        kept_to, lost_tags = position, lost_tags or first_sign < position
    return Shortened(_MARK.encode().join([*kept, html[kept_to:]]), len(kept), lost_tags) if kept else None
