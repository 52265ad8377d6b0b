"""Which kind of box an element is, going by its tag, role, class or id: a menu, an advertisement, related stories..."""

import re
from collections import defaultdict
from functools import lru_cache
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler.content.html.elements import tag_id_of

MAX_ELEMENTS = 100_000
MAX_NAME_CHARS = 200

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


def named_boxes(root: LexborNode) -> dict[str, list[LexborNode]]:
    """The boxes below the root, by kind."""
    boxes = defaultdict(list)
    for node in islice(root.traverse(), 1, MAX_ELEMENTS):
        if node.tag_id in _CANDIDATES and (kind := _kind_of(node)):
            boxes[kind].append(node)
    return boxes


def _kind_of(node: LexborNode) -> str:
    attributes = node.attributes
    # An id is often made from a heading, such as "random-numbers", so the whole of it must name a box.
    for attribute, whole in ("class", False), ("id", True):
        names = attributes.get(attribute)
        if names and (kind := _kind_named(names[:MAX_NAME_CHARS], whole)):
            return kind
    return _ROLES.get(attributes.get("role") or "") or _CANDIDATES[node.tag_id]


@lru_cache(maxsize=16_384)  # a site's pages share their class names
def _kind_named(names: str, whole: bool) -> str | None:
    for name in names.split():
        words = _WORD_BREAK.sub(" ", name).lower()
        match = _BOX_NAME.search(words)
        if not match or _DESCRIBES_CONTENT.search(words):
            continue
        if not whole or (words != "random" and _FILLER.issuperset(_BOX_NAME.sub("", words).split())):
            return match[1]
    return None
