"""Finds the parts of a site's URLs that vary while the page does not."""

import zlib
from collections import defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np

from crawler.content.html.document import Document
from crawler.content.urls import normalise, origin_of, resolve
from crawler.content.urls.sessions import strip_sessions
from crawler.policy.waste.patterns import is_token, parts_of
from crawler.policy.waste.reading import Reading

MARKS = 4
_MAX_PAGES = 64
_VETERANS = 16
_PAGES_A_RETIREMENT = 64
_MAX_URL_CHARACTERS = 400
_MAX_LINKS = 200
_MAX_LINK_PARTS = 24
_WATCH_PAGES = 50
_SUBSTANTIAL_WORDS = 30


class Page(msgspec.Struct, array_like=True, gc=False):
    url: str
    marks: list[int]
    words: int
    fruitful: bool
    substantial: bool
    links: bytes | None  # see _digest_links


def marks_of(reading: Reading) -> list[int]:
    """Sixteen bits of each of the longest chunks that set a page apart: enough to know it again beside a new advert."""
    if reading.new_images:
        return [image >> 16 for image in reading.new_images[:MARKS]]
    telling = reading.own & reading.unseen if reading.mostly_new else reading.own
    longest = np.argsort(-reading.page.chunk_lengths[telling], kind="stable")[:MARKS]
    marks: list[int] = (reading.page.chunks[telling][longest] >> 16).tolist()
    return marks


def own_marks(reading: Reading) -> set[int]:
    return set((reading.page.chunks[reading.own] >> 16).tolist()) | {image >> 16 for image in reading.images}


def bears(own: set[int], marks: list[int]) -> bool:
    return bool(marks) and 2 * sum(mark in own for mark in marks) > len(marks)


class Twins(msgspec.Struct, array_like=True):
    pages: list[Page] = []
    # Reading links is slow, so it is done only on a site's first pages and for a while after a twin.
    watch_pages: int = _VETERANS
    added: int = 0

    @property
    def forgotten(self) -> int:
        return self.added - len(self.pages)

    def add(self, url: str, document: Document, reading: Reading) -> tuple[Page, Page, set[str]] | None:
        """If the page was seen under another URL: its first record, its new one, and the parts that differ."""
        page = Page(url, marks_of(reading), len(reading.page.hashes), reading.fruitful, _is_substantial(reading), None)
        twins = [] if reading.fruitful else list(self._twins_of(page, own_marks(reading)))
        self.watch_pages = _WATCH_PAGES if twins else max(0, self.watch_pages - 1)
        if self.watch_pages:
            page.links = _digest_links(document)
        if len(url) <= _MAX_URL_CHARACTERS and sum(twin.links is not None for twin in twins) < 2:
            self._keep(page)
        for twin in twins:
            if differing := _harmless_difference(twin, page):
                return twins[0], page, differing
        return None

    def _keep(self, page: Page) -> None:
        """A few pages stay far longer than the rest: under a long menu, hundreds of fetches pass between twins."""
        self.pages.append(page)
        self.added += 1
        if len(self.pages) > _MAX_PAGES:
            del self.pages[_VETERANS if self.added % _PAGES_A_RETIREMENT else 0]

    def _twins_of(self, page: Page, own: set[int]) -> Iterator[Page]:
        for earlier in self.pages:
            if abs(earlier.words - page.words) <= 3 + page.words // 10 and bears(own, earlier.marks):
                yield earlier


def _is_substantial(reading: Reading) -> bool:
    """Whether the page brought more than a new advert could."""
    new_words = reading.page.chunk_lengths[reading.unseen].sum()
    return reading.mostly_new and bool(reading.new_images or new_words >= _SUBSTANTIAL_WORDS)


def _harmless_difference(first: Page, second: Page) -> set[str]:
    """Two pages of an album read alike and link to different things, so the links must agree as well."""
    if first.links is None or second.links is None:
        return set()
    ours, theirs = parts_of(first.url), parts_of(second.url)
    differing = {name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name)}
    for name in differing:
        if name.startswith("/") and not (is_token(ours.get(name, "")) and is_token(theirs.get(name, ""))):
            return set()
    digests = [set(np.frombuffer(links, np.uint32).tolist()) for links in (first.links, second.links)]
    unexplained = {digest >> 16 for digest in digests[0] ^ digests[1]} - {_hash_16(name) for name in differing}
    return set() if unexplained else differing


def _digest_links(document: Document) -> bytes:
    """For each part of the page's links to its own site, 16 bits for its name and 16 for the values it takes."""
    values: defaultdict[str, set[str]] = defaultdict(set)
    site = origin_of(document.url) + "/"
    for href in list(dict.fromkeys(document.hrefs))[-_MAX_LINKS:]:
        if (link := resolve(document.url, href)) and link.startswith(site):
            for name, value in parts_of(strip_sessions(normalise(link))[1]).items():
                values[name].add(value)
    # A parameter with one random value is a nonce, such as that of a log-out link.
    telling = [name for name, seen in values.items() if name[:1] == "/" or len(seen) > 1 or not is_token(min(seen))]
    digests = [_hash_16(name) << 16 | _hash_16(" ".join(sorted(values[name]))) for name in sorted(telling)]
    return np.array(digests[:_MAX_LINK_PARTS], np.uint32).tobytes()


def _hash_16(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "replace")) & 0xFFFF
