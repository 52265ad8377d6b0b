"""Which kind of box an element is, going by its tag, role, class or id: a menu, an advertisement, related stories..."""

import re
from collections import defaultdict
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler.content.html.elements import LINK_ID, tag_id_of

MAX_ELEMENTS = 100_000
MAX_NAME_CHARS = 200
_MAX_CACHED = 8192

# By tag number: the kind that the tag alone makes an element, if any.
_CANDIDATES = {
    **{tag_id_of(tag): tag for tag in ("nav", "aside", "footer")},
    **{tag_id_of(tag): "" for tag in ("div", "section", "ul", "ol", "p", "blockquote", "ins", "span", "small", "td")},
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
# "has-sidebar" and "tag-popular" describe the content itself; so do a promotion's price and a footnote.
_DESCRIBES_CONTENT = re.compile(r"^(?:has|with|no|is|tag|category)\b|\b(?:price|code|free)\b")
_WORD_BREAK = re.compile(r"[-_]+|(?<=[a-z])(?=[A-Z0-9])")


def boxes_and_anchors(root: LexborNode) -> tuple[dict[str, list[LexborNode]], list[LexborNode] | None]:
    """The boxes are grouped by kind. The anchors come almost free with the same walk, unless that stops early."""
    kinds, anchors, nodes = defaultdict(list), [], root.traverse()
    for node in islice(nodes, 1, MAX_ELEMENTS):
        if (kind := _CANDIDATES.get(tag_id := node.tag_id)) is None:
            if tag_id == LINK_ID:
                anchors.append(node)
            continue
        if attributes := node.attributes:
            kind = (
                _by_class[attributes.get("class")]
                or ("id" in attributes and _by_id[attributes["id"]])
                or ("role" in attributes and _ROLES.get(attributes["role"] or ""))
                or kind
            )
        if kind:
            kinds[kind].append(node)
    return kinds, anchors if next(nodes, None) is None else None


class _KindsByName(dict[str | None, str | None]):
    """A cache whose hits cost no call, since every element of every page asks."""

    def __init__(self, *, whole: bool) -> None:
        self._whole = whole

    def __missing__(self, names: str | None) -> str | None:
        if names and len(names) > MAX_NAME_CHARS:
            return self[names[:MAX_NAME_CHARS]]
        if len(self) >= _MAX_CACHED:
            self.clear()
        kind = self[names] = _kind_named(names or "", whole=self._whole)
        return kind


# An id is often made from a heading, such as "random-numbers", so the whole of it must name a box.
_by_class, _by_id = _KindsByName(whole=False), _KindsByName(whole=True)


def _kind_named(names: str, *, whole: bool) -> str | None:
    for name in names.split():
        words = _WORD_BREAK.sub(" ", name).lower()
        match = _BOX_NAME.search(words)
        if not match or _DESCRIBES_CONTENT.search(words):
            continue
        if not whole or (words != "random" and _FILLER.issuperset(_BOX_NAME.sub("", words).split())):
            return match[1]
    return None
