"""Sitemaps and feeds, recognised by their bytes.

Real ones are often not well-formed (bare ampersands, unclosed elements, cut short), and an XML parser that recovers
drops parts of their URLs. So tags are scanned instead, which also means that no declared entity is ever expanded.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from crawler.content.encoding import to_utf8
from crawler.content.html.dates import epoch_seconds
from crawler.content.sniff import GZIP_MAGIC, gunzip, root_name
from crawler.content.urls import parse_url, resolve

MAX_BYTES = 50 * 1024 * 1024  # the protocol's own limit, once decompressed
MAX_ENTRIES = 250_000  # Five times what the protocol allows, since sites do exceed it.

SitemapKind = Literal["urlset", "index", "text", "rss", "atom"]

_HEAD_BYTES = 65_536
_ENTRIES_A_SLICE, _STEPS_A_SLICE = 2_000, 30_000
_MARKUP = re.compile(r"\s*+<")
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


class Sitemap:
    """A sitemap, sitemap index or feed, whose entries are read a slice at a time."""

    def __init__(self, body: bytes, url: str, max_bytes: int = MAX_BYTES) -> None:
        for _ in range(2):  # Servers compress .gz files again.
            if body.startswith(GZIP_MAGIC):
                body = gunzip(body, max_bytes + 1)
        data = to_utf8(body[:max_bytes])
        self.kind = _KINDS.get(root_name(data[:_HEAD_BYTES].lower()), "text")
        self.size_bytes = len(data)
        self.cut = f"it is larger than {max_bytes:,} bytes" if len(body) > max_bytes else ""  # why a part is left out
        text = data.decode()
        if self.kind == "text":
            self._found = _text_entries(text, is_cut=bool(self.cut))
        else:
            self._found = _feed_entries(text, url) if self.kind in ("rss", "atom") else _sitemap_entries(text, url)

    def slices(self) -> Iterator[list[SitemapEntry]]:
        """Each takes a bounded amount of work, and so may be empty. For one use."""
        entries: list[SitemapEntry] = []
        count = 0
        for steps, entry in enumerate(self._found, 1):
            if entry and count == MAX_ENTRIES:
                self.cut = f"it has more than {MAX_ENTRIES:,} entries"
                break
            if entry:
                entries.append(entry)
                count += 1
            if len(entries) > _ENTRIES_A_SLICE or steps % _STEPS_A_SLICE == 0:
                # The last entry's date may be still to come.
                yield entries[:-1]
                entries = entries[-1:]
        yield entries


def is_sitemap(body: bytes) -> bool:
    """By its start. Plain text is one if it lists a URL."""
    start = Sitemap(body, "http://sitemap.invalid/", _HEAD_BYTES)
    return start.kind != "text" or any(start.slices())


# The readers of entries also give None for each line or tag, so that their caller can count the work.
def _text_entries(text: str, *, is_cut: bool) -> Iterator[SitemapEntry | None]:
    if _MARKUP.match(text):
        return
    for line in re.finditer(r"[^\r\n]++", text):
        words = line[0][:_MAX_VALUE_CHARS].strip()
        is_whole = not is_cut or line.end() < len(text)
        url = parse_url(words.partition("\t")[0]) if is_whole and words[:4].lower() == "http" else None
        yield SitemapEntry(url) if url else None


def _tags(text: str, names: str) -> Iterator[tuple[str, str, str]]:
    """(name, attributes, the text that follows) for the tags named. An end tag's name begins with a slash."""
    root = _ROOT_PREFIX.search(text)
    prefix = re.escape(root[1] or "") if root else ""
    pattern = (
        rf"{_COMMENT}|{_CDATA}"
        rf"|<(/?)(?:{prefix})?({names})(?=[\s/>])([^<>]*+)>((?:[^<]++|{_CDATA}|{_COMMENT})*+)"
    )
    for match in re.finditer(pattern, text, re.DOTALL | re.IGNORECASE):
        if not match[2]:
            yield "", "", ""  # a comment or loose CDATA
        else:
            # Text that runs to the end of the file was cut short.
            value = match[4] if match.end() < len(text) and len(match[4]) <= _MAX_VALUE_CHARS else ""
            yield match[1] + match[2].lower(), match[3], _unescape(value).strip()


def _sitemap_entries(text: str, base: str) -> Iterator[SitemapEntry | None]:
    entry: SitemapEntry | None = None
    lastmod: float | None = None
    for name, _, value in _tags(text, r"loc|lastmod|url|sitemap|news:publication_date"):
        yield None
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


def _feed_entries(text: str, base: str) -> Iterator[SitemapEntry | None]:
    item: dict[str, str] | None = None
    in_source = False
    for name, attributes, value in _tags(text, "|".join(("feed|item|entry|source|link|guid", *_FEED_DATES))):
        yield None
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
