"""Pages that say "not found" with status 200, known by their likeness to the reply for a made-up URL."""

import re
import zlib
from hashlib import blake2b

import msgspec
import numpy as np

from crawler.content.html.document import Document
from crawler.content.similarity.shingles import Hashes, Words, among, split_words
from crawler.content.urls import target_of
from crawler.policy.waste.novelty.echoes import echoes
from crawler.policy.waste.novelty.tracker import Novelty

ALIKE_PAGES = 3
_MAX_WORDS = 1024
_MAX_LOOKS = 16
_NOT_FOUND = re.compile(r"\b404\b|not found|nicht gefunden|introuvable|no encontrad", re.IGNORECASE)


class NotFoundPage(msgspec.Struct, array_like=True):
    """Learns what a site's "not found" page looks like, and recognises it."""

    looks: list[tuple[int, int]] = []  # hashes of the words and of the path of recent pages with nothing new
    wanted: bool = False
    probes: int = 0
    words: bytes = b""  # of the reply to the probe, sorted
    reported: bool = False

    def take_probe(self, host: str) -> str | None:
        if not self.wanted:
            return None
        self.wanted, self.looks = False, []
        self.probes += 1
        return f"/{blake2b(host.encode(), digest_size=8).hexdigest()}"

    def observe_probe(self, status: int, document: Document | None) -> None:
        if status == 200 and document is not None:
            words = split_words(document.blocks)
            self.words = _plain_words(words, document.url).tobytes()

    def matches(self, url: str, document: Document, novelty: Novelty) -> bool:
        """Also asks for the probe, once pages at different paths look alike."""
        path = target_of(url).partition("?")[0]
        # A site that sends its home page for any path still has a home page.
        if novelty.novel or path == "/" or (self.probes and not self.words):
            return False
        words = novelty.shingles.words
        if not self.probes:
            plain = _plain_words(words, url)
            look = int(plain.sum(dtype=np.uint32)), zlib.crc32(path.encode())
            self.looks = [*(other for other in self.looks[-_MAX_LOOKS:] if other != look), look]
            alike = sum(other[0] == look[0] for other in self.looks)
            self.wanted |= len(plain) > 1 and (alike >= ALIKE_PAGES or bool(_NOT_FOUND.search(document.title or "")))
            return False
        return self.is_like(url, words)

    def is_like(self, url: str, words: Words) -> bool:
        if not self.words or target_of(url).partition("?")[0] == "/":
            return False
        probed = np.frombuffer(self.words, np.uint32)
        missing = np.count_nonzero(~among(probed, np.sort(words.hashes)))
        added = np.count_nonzero(~among(_plain_words(words, url), probed))
        allowed_differences = 1 if len(probed) >= 8 else 0
        return bool(len(probed) > 1 and missing + added <= allowed_differences)


def _plain_words(words: Words, url: str) -> Hashes:
    return np.unique(words.hashes[~(words.has_digit | echoes(words, url))])[:_MAX_WORDS]
