"""A stand-in for a menu: a few elements that read the same as its hundreds.

It has the menu's text and images, and an <area> whose href names the menu's links. It can replace the menu only if
that is self-contained, and only in a place where the parser would have read the menu as it did on trial.
"""

import os
import re
import sys
from html import escape
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawler.content.anchors import Anchors, read_anchors
from crawler.content.elements import mark_and_sort, parse_tree
from crawler.content.screen import is_ordinary
from crawler.content.text import find_hidden, remove_unseen

_WRAPPERS = ("html", "body", "div", "header", "footer", "aside", "section", "nav", "span")
_OPEN_WRAPPERS = "".join(f"<{tag}>" for tag in _WRAPPERS).encode()
_PLAIN_GROUPS = {"anchor", "area", "img", "unseen", "title"}
# These act on the rest of the page, or it acts on them.
_FAR_REACHING = re.compile(rb"</?(?:html|body|frameset|form|t(?:able|body|foot|[dhr])\b|caption|col(?:group)?\b)")
_HIDDEN_START, _HIDDEN_END, _END = (os.urandom(12).hex() for _ in range(3))
_MAX_STYLES = 20


class StandIn(NamedTuple):
    tag: str  # the menu's
    href: str
    markup: bytes
    anchors: Anchors
    size_bytes: int  # in memory, roughly

    def fits_at(self, area: LexborNode) -> bool:
        """An <area> reopens any formatting that was left unclosed before it, which then shows among its ancestors."""
        ancestor = area.parent
        if ancestor is None or ancestor.tag != self.tag or area.prev:
            return False
        while ancestor is not None and ancestor.is_element_node:
            if (tag := ancestor.tag or "") not in _WRAPPERS and "-" not in tag:
                return False
            ancestor = ancestor.parent
        return True


def stand_in_for(tag: str, content: bytes, href: str) -> StandIn | None:
    """For what lies between a menu's start and end tags. None if nothing can stand in for it."""
    is_plain = not (_FAR_REACHING.search(content.lower()) or b"datePublished" in content)
    if not (is_plain and (menu := _parse_alone(tag.encode(), content))):
        return None
    tree = menu.parser
    elements = mark_and_sort(tree)
    names_only_icons = all(title.parent and title.parent.tag == "svg" for title in elements["title"])
    if not (elements.keys() <= _PLAIN_GROUPS and names_only_icons):
        return None
    anchors = read_anchors(elements["anchor"], {}, with_text=True)
    remove_unseen(elements)
    hidden = find_hidden(menu, elements)
    styles = dict.fromkeys(node.attrs.get("style") or "" for node in elements["styled"])
    for node in hidden:
        node.insert_before(_HIDDEN_START + node.text() + _HIDDEN_END)
        node.decompose(recursive=False)
    text = escape(menu.text(), quote=False).replace(_HIDDEN_START, "<span hidden>").replace(_HIDDEN_END, "</span>")
    if len(styles) > _MAX_STYLES or not anchors.followed:
        return None
    parts = [
        f'<area href="{href}">{text}',
        *(f"<img src={_quoted(image.attrs.get('src'))}>" for image in tree.tags("img")),
        *(f"<span style={_quoted(style)}></span>" for style in styles if style),  # the spam check reads these
    ]
    markup = "".join(parts).encode()
    kept = [markup, *anchors, *anchors.followed, *anchors.refused, *anchors.texts.values()]
    return StandIn(tag, href, markup, anchors, sum(map(sys.getsizeof, kept)))


def _parse_alone(tag: bytes, content: bytes) -> LexborNode | None:
    """None unless the element that follows the menu lands right behind it.

    A stray end tag would close one of the wrappers, and an unclosed link or comment would take that element in.
    """
    trial = b"%s<%s>%s</%s><wbr id=%s>" % (_OPEN_WRAPPERS, tag, content, tag, _END.encode())
    menu = parse_tree(trial).tags(_WRAPPERS[-1])[0].first_child if is_ordinary(trial) else None
    return menu if menu and menu.next and menu.next.id == _END else None


def _quoted(value: str | None) -> str:
    return '"' + escape(value or "").replace("\r", "&#13;") + '"'
