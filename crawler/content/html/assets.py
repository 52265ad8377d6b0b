"""The styles, scripts, images and fonts that a page or a style sheet needs."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from crawler.content.html.document import Document
from crawler.content.html.elements import parse_tree
from crawler.content.urls import resolve

MAX_ASSETS = 2_000

_ELEMENTS = "img,script[src],link[href],link[imagesrcset],style,source,video,input[src],image,use,[style],[background]"
_RELATIONS = frozenset({"stylesheet", "icon", "apple-touch-icon", "mask-icon", "manifest", "modulepreload"})
_PRELOADED = ("style", "script", "image", "font")
_URL_ATTRIBUTES = {
    "img": ("src", "data-src", "data-lazy-src", "data-original"),
    "script": ("src",),
    "input": ("src",),
    "video": ("poster",),
    **dict.fromkeys(("image", "use"), ("href", "xlink:href")),
}
# A URL may hold commas, but not end in one.
_CANDIDATE = re.compile(r"[\s,]*+(?:(\S*[^\s,]),++(?!\S)|(\S++)[^,]*+)")
_STRING = r"""(?:"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')"""
_BARE_URL = r"""(?:[^\s()"'\\]++|\\[0-9a-f]{1,6}\s?|\\.)++"""
# Comments, other strings and namespaces are matched only to be passed over.
_CSS_TOKEN = re.compile(
    rf"""/\*.*?(?:\*/|\Z)|@namespace[^;]*+|(?:url\(\s*+|@import\s*+)(?P<quoted>{_STRING})|url\(\s*+(?P<bare>{_BARE_URL})\s*+\)"""
    rf"""|(?P<set>image-set\()|(?P<string>{_STRING})|["'](?:[^\\\n]++|\\.)*+|type\([^)]*+|(?P<end>[;}}])""",
    re.IGNORECASE | re.DOTALL,
)
_CSS_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|\n|(.))")


def page_assets(document: Document) -> list[str]:
    return _resolved(document.base, _page_references(document.html))


def sheet_assets(css: str, url: str) -> list[str]:
    return _resolved(url, _css_references(css))


def _resolved(base: str, references: Iterable[str]) -> list[str]:
    # An empty reference or a bare fragment means the page itself.
    distinct = dict.fromkeys(
        each for each in map(str.strip, references) if each and not each.startswith(("#", "data:"))
    )
    return list(dict.fromkeys(islice(filter(None, (resolve(base, each) for each in distinct)), MAX_ASSETS)))


def _page_references(html: bytes) -> Iterator[str]:
    for node in parse_tree(html).css(_ELEMENTS):
        tag, attributes = node.tag or "", node.attributes
        for name in (*_URL_ATTRIBUTES.get(tag, ()), "background"):
            yield attributes.get(name) or ""
        for name in ("srcset", "data-srcset", "imagesrcset"):
            yield from (alone or described for alone, described in _CANDIDATE.findall(_trimmed(attributes.get(name))))
        if style := attributes.get("style"):
            yield from _css_references(style)
        if tag == "style":
            yield from _css_references(node.text())
        elif tag == "link":
            relations = (attributes.get("rel") or "").lower().split()
            if not _RELATIONS.isdisjoint(relations) or ("preload" in relations and attributes.get("as") in _PRELOADED):
                yield attributes.get("href") or ""


def _trimmed(srcset: str | None) -> str:
    return " ".join((srcset or "").split()).strip(", ")


def _css_references(css: str) -> Iterator[str]:
    in_image_set = False
    for token in _CSS_TOKEN.finditer(css):
        kind = token.lastgroup
        if kind in ("set", "end"):
            in_image_set = kind == "set"
        elif kind == "bare":
            yield _CSS_ESCAPE.sub(_unescape, token[kind])
        elif kind == "quoted" or (kind == "string" and in_image_set):
            yield _CSS_ESCAPE.sub(_unescape, token[kind][1:-1])


def _unescape(match: re.Match[str]) -> str:
    return chr(min(int(match[1], 16), 0x10FFFF)) if match[1] else match[2] or ""
