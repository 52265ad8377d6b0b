"""Text as the index sees it. Pages and queries are split here, so FTS5 only has to stem the result."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache

from crawler.errors import InputError

# The stored words depend on Python's Unicode tables.
UNICODE_VERSION = unicodedata.unidata_version
TOKENIZER = "porter ascii"
MAX_QUERY_CHARACTERS = 1_000

# Words in a row. Most have one; "asyncio.run", a quotation and 北京 have several.
Term = tuple[str, ...]

# Thai to Myanmar, Khmer, kana, ideographs, and Hangul, whose particles cling to their words.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u9fff\uac00-\ud7a3\uf900-\ufaff\uff66-\uff9f"
_UNSPACED += "\U00020000-\U000323af"
# Accents, and the vowel signs that Hebrew and Arabic usually leave out.
_IGNORED = re.compile("[\xad\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u200c\u200d]")
_LOWER_OR_SPACE = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()
_QUOTED_OR_WORD = re.compile(r'["“„]([^"“”]*)["”“]|([^\s，、。；]+)')


@cache
def _word() -> re.Pattern[str]:
    """Python's \\w leaves out combining marks, and so would cut Hindi words apart."""
    marks = "".join(each for each in map(chr, range(0x300, 0x30A0)) if unicodedata.category(each)[0] == "M")
    marks += "\xad\u200c\u200d\uff9e\uff9f"
    letter = f"[^\\W_{_UNSPACED}]"
    return re.compile(f"{letter}++(?:[{marks}]++{letter}*+)*+|[^\\W_][{marks}]*+")


@lru_cache(maxsize=50_000)
def _fold(word: str) -> tuple[str, ...]:
    plain = _IGNORED.sub("", unicodedata.normalize("NFKD", word).casefold())
    return tuple(_word().findall(unicodedata.normalize("NFC", plain)))


def spans(text: str) -> Iterator[tuple[str, int, int]]:
    """Each word, with where it starts and ends in the text."""
    for match in _word().finditer(text):
        for word in _fold(match[0]):
            yield word, *match.span()


def split(text: str) -> list[str]:
    """The words of `spans`, but faster."""
    pieces = text.encode(errors="replace").translate(_LOWER_OR_SPACE).decode().split()
    if text.isascii():
        return pieces
    words: list[str] = []
    for piece in pieces:
        if piece.isascii():
            words.append(piece)
        else:
            for found in _word().findall(piece):
                words += _fold(found)
    return words


def parse_query(query: str) -> list[Term]:
    """Double quotes are the only syntax. All else is words."""
    if len(query) > MAX_QUERY_CHARACTERS:
        raise InputError(f"A query may have up to {MAX_QUERY_CHARACTERS:,} characters, and this has {len(query):,}")
    terms = (tuple(split(quoted or word)) for quoted, word in _QUOTED_OR_WORD.findall(query))
    return list(dict.fromkeys(filter(None, terms)))


def phrase(term: Term) -> str:
    """In FTS5's syntax. A word holds no quotation mark, so nothing needs escaping."""
    return f'"{" ".join(term)}"'
