"""Sitemaps and feeds, recognised by their bytes.

Real ones are often not well-formed (bare ampersands, unclosed elements, cut short), and an XML parser that recovers
drops parts of their URLs. So tags are scanned instead, which also means that no declared entity is ever expanded.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from crawler.content.encoding import to_utf8
from crawler.content.html.dates import epoch_seconds
from crawler.content.sniff import GZIP_MAGIC, gunzip, root_name
from crawler.content.urls import parse_url, resolve

MAX_ENTRIES = 250_000  # Five times what the protocol allows, since sites do exceed it.

SitemapKind = Literal["urlset", "index", "text", "rss", "atom"]

_MAX_VALUE_CHARS = 16_384
_KINDS: dict[bytes | None, SitemapKind] = {
    b"urlset": "urlset",
    b"sitemapindex": "index",
    b"rss": "rss",
    b"rdf": "rss",
    b"feed": "atom",
}
_ROOT_PREFIX = re.compile(r"<([\w.-]{1,40}:)?(?:urlset|sitemapindex|rss|feed|rdf)[\s>]", re.IGNORECASE)
_CDATA = r"<!\[CDATA\[.*?(?:\]\]>|\Z)"
_COMMENT = r"<!--.*?(?:-->|\Z)"
_ESCAPE = re.compile(
    rf"<!\[CDATA\[(.*?)(?:\]\]>|\Z)|{_COMMENT}|&(amp|lt|gt|quot|apos|#\d{{1,7}}|#[xX][\da-fA-F]{{1,6}});", re.DOTALL
)
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_ATTRIBUTE = re.compile(r"""\s([\w:]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_FEED_DATES = ("updated", "atom:updated", "pubdate", "dc:date", "published")


@dataclass(slots=True)
class SitemapEntry:
    """A URL that a sitemap or a feed lists."""

    url: str
    lastmod: float | None = None  # Seconds since the epoch.


@dataclass(slots=True)
class Sitemap:
    """A parsed sitemap, sitemap index or feed."""

    kind: SitemapKind
    entries: list[SitemapEntry]


def parse_sitemap(body: bytes, url: str, max_bytes: int) -> Sitemap | None:
    """The entries within the first `max_bytes` (after unpacking), or None if this is no sitemap or feed."""
    for _ in range(2):  # Servers compress .gz files again.
        if body.startswith(GZIP_MAGIC):
            body = gunzip(body, max_bytes + 1)
    data = to_utf8(body[:max_bytes])
    kind = _KINDS.get(root_name(data[:65_536].lower()))
    text = data.decode()
    if kind is None:
        entries = list(islice(_text_entries(text, is_cut=len(body) > max_bytes), MAX_ENTRIES))
        return Sitemap("text", entries) if entries else None
    found = _feed_entries(text, url) if kind in ("rss", "atom") else _sitemap_entries(text, url)
    return Sitemap(kind, list(islice(found, MAX_ENTRIES)))


def _text_entries(text: str, *, is_cut: bool) -> Iterator[SitemapEntry]:
    if text.lstrip().startswith("<"):
        return
    for line in re.finditer(r"[^\r\n]++", text):
        words = line[0][:_MAX_VALUE_CHARS].strip()
        is_whole = not is_cut or line.end() < len(text)
        if is_whole and words[:4].lower() == "http" and (url := parse_url(words.partition("\t")[0])):
            yield SitemapEntry(url)


def _tags(text: str, names: str) -> Iterator[tuple[str, str, str]]:
    """(name, attributes, the text that follows) for the tags named. An end tag's name begins with a slash."""
    root = _ROOT_PREFIX.search(text)
    prefix = re.escape(root[1] or "") if root else ""
    pattern = (
        rf"{_COMMENT}|{_CDATA}"
        rf"|<(/?)(?:{prefix})?({names})(?=[\s/>])([^<>]*+)>((?:[^<]++|{_CDATA}|{_COMMENT})*+)"
    )
    for match in re.finditer(pattern, text, re.DOTALL | re.IGNORECASE):
        if match[2]:
            # Text that runs to the end of the file was cut short.
            value = match[4] if match.end() < len(text) and len(match[4]) <= _MAX_VALUE_CHARS else ""
            yield match[1] + match[2].lower(), match[3], _unescape(value).strip()


def _sitemap_entries(text: str, base: str) -> Iterator[SitemapEntry]:
    entry: SitemapEntry | None = None
    lastmod: float | None = None
    for name, _, value in _tags(text, r"loc|lastmod|url|sitemap|news:publication_date"):
        if name in ("lastmod", "news:publication_date"):
            if entry is None:
                lastmod = epoch_seconds(value)
            elif name == "lastmod" or entry.lastmod is None:
                entry.lastmod = epoch_seconds(value)
        elif name in ("/url", "/sitemap") or (name in ("url", "sitemap") and not value):
            entry = lastmod = None
        elif value and (name == "loc" or (name[0] != "/" and value.startswith("http"))):
            url = resolve(base, value, keep_routes=True)
            entry = SitemapEntry(url, lastmod) if url else None
            lastmod = None
            if entry:
                yield entry  # Its date may still follow, and is then filled in.


def _feed_entries(text: str, base: str) -> Iterator[SitemapEntry]:
    item: dict[str, str] | None = None
    in_source = False
    for name, attributes, value in _tags(text, "|".join(("feed|item|entry|source|link|guid", *_FEED_DATES))):
        if name in ("item", "entry", "/item", "/entry"):
            if item and (entry := _feed_entry(item, base)):
                yield entry
            item = None if name.startswith("/") else {"base": _attributes(attributes).get("xml:base", "")}
            in_source = False
        elif name == "feed":
            base = resolve(base, _attributes(attributes).get("xml:base", "")) or base
        elif name in ("source", "/source"):
            in_source = name == "source" and not attributes.endswith("/")
        elif item is not None and not in_source:
            link = _attributes(attributes) if name == "link" else {}
            if "href" in link:
                value = link["href"] if link.get("rel", "alternate") == "alternate" else ""
            if value:
                item.setdefault(name, value)
    if item and (entry := _feed_entry(item, base)):
        yield entry


def _feed_entry(item: dict[str, str], base: str) -> SitemapEntry | None:
    if "link" in item:
        url = resolve(resolve(base, item["base"]) or base, item["link"], keep_routes=True)
    else:
        url = parse_url(item.get("guid", ""))
    date = next((item[name] for name in _FEED_DATES if name in item), "")
    return SitemapEntry(url, epoch_seconds(date)) if url else None


def _attributes(text: str) -> dict[str, str]:
    found = _ATTRIBUTE.findall(text[:_MAX_VALUE_CHARS])
    return {name.lower(): _unescape(double or single).strip() for name, double, single in found}


def _unescape(text: str) -> str:
    return _ESCAPE.sub(_unescaped, text) if "&" in text or "<" in text else text


def _unescaped(match: re.Match[str]) -> str:
    cdata, entity = match.groups("")
    if not entity.startswith("#"):
        return _ENTITIES.get(entity, cdata)
    code = int(entity[2:], 16) if entity[1] in "xX" else int(entity[1:])
    return chr(code) if code <= 0x10FFFF else "\ufffd"
