"""Parse a page once, into everything that the crawl needs from it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.content.encoding import to_utf8
from crawler.content.html.anchors import MAX_LINKS, Anchors, directive_words, read_anchors
from crawler.content.html.dates import find_published
from crawler.content.html.elements import Elements, mark_and_sort, parse_tree
from crawler.content.html.nesting import make_safe
from crawler.content.html.text import extract_text
from crawler.content.similarity.shingles import Shingles, shingle
from crawler.content.urls import resolve

MAX_TITLE_CHARS = 1_000
MAX_FEEDS = 20

_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/rdf+xml")
_DIRECTIVES_WITH_VALUES = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")
_REFRESH = re.compile(r"\s*+([\d.]++)(?:\s*+[;,]|\s)\s*+(?:url\s*+=\s*+)?(.*)", re.IGNORECASE | re.DOTALL | re.ASCII)
_LANGUAGE = re.compile(r"\s*+([A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{1,8}){0,4})(?![A-Za-z])")


@dataclass(slots=True)
class Document:
    """A parsed page. Its links are as written, since the caller resolves them against `base` through a cache."""

    url: str
    base: str
    html: bytes
    tree: LexborHTMLParser  # without what cannot be seen, and with the marks of `elements.py`
    elements: Elements
    title: str | None = None
    blocks: list[str] = field(default_factory=list)
    text: str = ""
    hidden_text: str = ""
    language: str | None = None
    canonical: str | None = None
    hrefs: list[str] = field(default_factory=list)
    nofollow_hrefs: list[str] = field(default_factory=list)
    anchors: dict[str, str] = field(default_factory=dict)
    refresh: tuple[float, str] | None = None
    feeds: list[str] = field(default_factory=list)
    nofollow: bool = False
    noindex: bool = False
    published_at: str | None = None
    truncated: bool = False
    _shingles: Shingles | None = None

    def shingles(self) -> Shingles:
        if self._shingles is None:
            self._shingles = shingle(self.blocks)
        return self._shingles


def parse_html(body: bytes, url: str, content_type: str = "", *, agent: str = "", anchors: bool = False) -> Document:
    """Read a page. `agent` is our product token, which meta tags may address; `anchors` asks for the links' text."""
    html, truncated = make_safe(to_utf8(body, content_type))
    tree = parse_tree(html)
    elements = mark_and_sort(tree)
    page = Document(url, _base_url(elements["base"], url), html, tree, elements, truncated=truncated)
    page.title = _title(elements["title"])
    metas = _read_metas(page, elements["meta"], agent.lower())
    _read_link_elements(page, elements["link"])
    _add_anchors(page, read_anchors(elements.pop("anchor", []), with_text=anchors))
    page.language = _language(tree, metas)
    page.published_at = find_published(tree, elements, metas)
    page.blocks, page.hidden_text = extract_text(tree, elements)
    page.text = "\n\n".join(page.blocks)
    return page


def robots_directives(values: Iterable[str], agent: str) -> tuple[bool, bool]:
    """(noindex, nofollow) from X-Robots-Tag headers. "name: ..." addresses the rest of a header to one crawler."""
    words: set[str] = set()
    for value in values:
        is_ours = True
        for directive in value.lower().split(","):
            name, colon, rest = directive.partition(":")
            name = name.strip()
            if colon and name not in _DIRECTIVES_WITH_VALUES and " " not in name:
                is_ours, directive = name in (agent.lower(), "*", "robots"), rest
            if is_ours:
                words.update(directive_words(directive))
    return "noindex" in words or "none" in words, "nofollow" in words or "none" in words


def _base_url(bases: list[LexborNode], url: str) -> str:
    for node in bases:
        if "href" in node.attrs:
            return resolve(url, node.attrs.get("href") or "") or url
    return url


def _title(titles: list[LexborNode]) -> str | None:
    for node in titles:
        if node.parent and node.parent.tag not in ("svg", "symbol", "g", "path", "use"):
            return " ".join(node.text()[: 10 * MAX_TITLE_CHARS].split())[:MAX_TITLE_CHARS] or None
    return None


def _language(tree: LexborHTMLParser, metas: dict[str, str]) -> str | None:
    root = tree.root.attributes if tree.root else {}
    stated = root.get("lang") or root.get("xml:lang") or metas.get("content-language") or metas.get("og:locale")
    match = _LANGUAGE.match(stated or "")
    return match[1].replace("_", "-") if match else None


def _read_metas(page: Document, nodes: list[LexborNode], agent: str) -> dict[str, str]:
    """Apply robots and refresh tags, and return each name's first content."""
    metas: dict[str, str] = {}
    for node in nodes:
        attributes = node.attributes
        if not (content := attributes.get("content")):
            continue
        for key in "name", "property", "http-equiv":
            if not (name := (attributes.get(key) or "").strip().lower()):
                continue
            metas.setdefault(name, content)
            if name in ("robots", "x-robots-tag", agent):
                words = directive_words(content)
                page.noindex |= "noindex" in words or "none" in words
                page.nofollow |= "nofollow" in words or "none" in words
            elif name == "refresh" and key == "http-equiv" and page.refresh is None:
                read_refresh(page, content, page.base)
    return metas


def read_refresh(page: Document, content: str, base: str) -> None:
    """Each target is a link. Of a header's and a tag's, a browser would reach the sooner one."""
    if not (match := _REFRESH.match(content)):
        return
    href = match[2].strip()
    if href.startswith(("'", '"')):
        href = href[1:].partition(href[0])[0]
    if not (href and (target := resolve(base, href))):
        return
    whole, _, fraction = match[1].partition(".")
    seconds = float(f"0{whole[:9]}.{fraction.partition('.')[0]}")
    if page.refresh is None or seconds < page.refresh[0]:
        page.refresh = (seconds, target)
    link = href if base == page.base else target
    if link not in page.hrefs:
        page.hrefs.append(link)


def _read_link_elements(page: Document, nodes: list[LexborNode]) -> None:
    for node in nodes:
        attributes = node.attributes
        if not (href := attributes.get("href")):
            continue
        relations = (attributes.get("rel") or "").lower().split()
        if "canonical" in relations:
            page.canonical = page.canonical or resolve(page.base, href)
        elif "next" in relations or "prev" in relations or "previous" in relations:
            (page.nofollow_hrefs if "nofollow" in relations else page.hrefs).append(href)
        elif "alternate" in relations and (attributes.get("type") or "").strip().lower().startswith(_FEED_TYPES):
            feed = resolve(page.base, href)
            if feed and feed not in page.feeds and len(page.feeds) < MAX_FEEDS:
                page.feeds.append(feed)


def _add_anchors(page: Document, anchors: Anchors) -> None:
    followed = dict.fromkeys(page.hrefs) | anchors.followed if page.hrefs else anchors.followed
    refused = dict.fromkeys(page.nofollow_hrefs) | anchors.refused
    page.hrefs, page.anchors = list(followed)[:MAX_LINKS], anchors.texts
    page.nofollow_hrefs = [href for href in refused if href not in followed][:MAX_LINKS]
    page.truncated |= max(len(followed), len(refused)) > MAX_LINKS
