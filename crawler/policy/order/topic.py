"""How much a text is about a few given words."""

import re

MAX_TERMS = 32
MAX_TEXT_CHARS = 50_000
OPENING_CHARS = 300
# A page of this length that names a term twice is half sure to be about it.
TYPICAL_CHARS = 2000

_WORD = re.compile(r"(?:[^\W_]|[\u0900-\u0e7f])+")
_STOP_WORDS = {"a", "about", "an", "and", "at", "by", "for", "from", "in", "of", "on", "or", "the", "to", "with"}
_ENDINGS = "icians|ician|ically|ical|ians|ists|ious|ian|ics|ies|ing|ion|ist|ers|al|ed|er|es|ic|e|s|y"
_STEM = re.compile(rf"(.{{4,}}?)(?:{_ENDINGS})?")
# Thai, Japanese, Chinese and Korean: no space marks the end of a word.
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af]")


def words_of(label: str) -> list[str]:
    """The distinct words of a short text, without the likes of "the"."""
    return [word for word in dict.fromkeys(_WORD.findall(label[:OPENING_CHARS].lower())) if word not in _STOP_WORDS]


def _pattern(word: str) -> re.Pattern[str]:
    """Matches the word with any common English ending. The literal comes first, which makes the search fast."""
    if _UNSPACED.search(word):
        return re.compile(word)
    match = _STEM.fullmatch(word)
    if match:
        stem, endings = match[1], _ENDINGS
    elif len(word) > 2:
        stem, endings = word, "s|ists?|istic"
    else:
        stem, endings = word, ""
    return re.compile(rf"{stem}(?<![^\W_]{stem})(?:{endings})?(?![^\W_])")


class Topic:
    """The words that a focused crawl looks for, in any of their common forms."""

    def __init__(self, phrase: str) -> None:
        terms = words_of(phrase) or _WORD.findall(phrase.lower())
        self._terms = [_pattern(term) for term in terms[:MAX_TERMS]]

    def __bool__(self) -> bool:
        return bool(self._terms)

    def coverage(self, label: str) -> float:
        """The share of the topic's words that a short text holds."""
        label = label[:OPENING_CHARS].lower()
        return len([term for term in self._terms if term.search(label)]) / len(self._terms)

    def relevance(self, title: str, text: str) -> float:
        """From 0 to 1. Words count most in the title and the opening, and repeating them soon stops paying."""
        title, text = title[:OPENING_CHARS].lower(), text[:MAX_TEXT_CHARS].lower()
        half = 1.5 + 0.5 * len(text) / TYPICAL_CHARS
        total = 0.0
        for term in self._terms:
            mentions = len(term.findall(text))
            if term.search(text, 0, OPENING_CHARS):
                mentions += 2
            if term.search(title):
                mentions += 2
            total += mentions**2 / (mentions**2 + half**2)
        return total / len(self._terms)
