"""Made-up pages, whose text is always the same for one seed and unrelated to any other seed's."""

import itertools
import random
from collections.abc import Iterable
from html import escape

from crawler.content.html.document import Document, parse_html

_rng = random.Random(7)
_VOCABULARY = ["".join(_rng.choices("etaoinshrdlucmfw", k=2 + rank.bit_length() // 2)) for rank in range(8000)]
_FREQUENCIES = list(itertools.accumulate(1 / (rank + 2) for rank in range(len(_VOCABULARY))))


def prose(seed: object, words: int = 100) -> str:
    return " ".join(random.Random(repr(seed)).choices(_VOCABULARY, cum_weights=_FREQUENCIES, k=words))


def chinese(seed: object, characters: int = 200) -> str:
    rng = random.Random(repr(seed))
    return "".join("。" if rng.random() < 0.05 else chr(0x4E00 + rng.randrange(2000)) for _ in range(characters))


def edited(text: str, edits: int, seed: object = 0) -> str:
    words = text.split(" ")
    rng = random.Random(repr(seed))
    for place in rng.sample(range(len(words)), edits):
        words[place] = "".join(rng.choices("bgjkpqvxyz", k=7))
    return " ".join(words)


def html(*blocks: str, links: Iterable[str] = (), title: str = "") -> str:
    anchors = "".join(f'<li><a href="{escape(link)}">link</a>' for link in links)
    return f"<title>{title}</title>{''.join(f'<div>{block}</div>' for block in blocks)}<ul>{anchors}</ul>"


def framed(site: object, *blocks: str, links: Iterable[str] = (), title: str = "") -> str:
    """The blocks, inside 400 words of menu and small print that have no telling tags."""
    menu = [prose((site, "menu", item), 2) for item in range(25)]
    return html(*menu, *blocks, prose((site, "small print"), 350), links=links, title=title)


def document(body: str, url: str = "http://site.test/page") -> Document:
    return parse_html(body.encode(), url)
