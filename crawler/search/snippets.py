"""The passage of a page that best shows why it matched."""

import re
import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from contextlib import closing

from crawler.search.words import TOKENIZER, Term, spans, split

Snippet = list[tuple[str, bool]]

_CHARACTERS, _LEAD_CHARACTERS = 200, 50
_MAX_MATCHES = 300
_SPACES = re.compile(r"\s+")


def snippet(text: str, terms: Sequence[Term]) -> Snippet:
    found = _find(text, terms)

    def in_view(first: int) -> list[tuple[int, int, int]]:
        return found[first : bisect_left(found, (found[first][0] + _CHARACTERS - _LEAD_CHARACTERS,))]

    views = map(in_view, range(len(found)))
    shown = max(views, key=lambda view: (len({term for *_, term in view}), min(len(view), 3)), default=[])
    first, last = (shown[0][0], max(end for _, end, _ in shown)) if shown else (0, 0)
    start = max(0, first - _LEAD_CHARACTERS)
    if start and (space := _SPACES.search(text, start, first)):
        start = space.end()
    end = max(last, start + _CHARACTERS)
    if end < len(text) and (space := _SPACES.search(text, max(last, end - 10), end + 20)):
        end = space.start()
    parts: Snippet = []
    place = start
    lead = "…" if start else ""
    for match_start, match_end, _ in found:
        if place <= match_start and match_end <= end:
            parts += [(lead + text[place:match_start], False), (text[match_start:match_end], True)]
            place, lead = match_end, ""
    parts.append((lead + text[place:end] + ("…" if end < len(text) else ""), False))
    return [(_SPACES.sub(" ", part), is_match) for part, is_match in parts if part]


def _find(text: str, terms: Sequence[Term]) -> list[tuple[int, int, int]]:
    """The start, the end and the term's number, for the first matches of each term."""
    wanted = {word for term in terms for word in term}
    initials = {word[0] for word in wanted}
    stems = _stems(wanted | {word for word in split(text) if word[0] in initials})
    stemmed_terms = [[stems[word] for word in term] for term in terms]
    firsts = {term[0] for term in stemmed_terms}
    found: list[tuple[int, int, int]] = []
    left, offset = [_MAX_MATCHES] * len(terms), 0
    for line in text.split("\n"):
        row = [stems.get(word, "") for word in split(line)]
        if not firsts.isdisjoint(row):
            places = list(spans(line))
            for number, term in enumerate(stemmed_terms):
                starts = [at for at, stem in enumerate(row) if stem == term[0] and row[at : at + len(term)] == term]
                for at in starts[: left[number]]:
                    found.append((offset + places[at][1], offset + places[at + len(term) - 1][2], number))
                    left[number] -= 1
        offset += len(line) + 1
    return sorted(found)


def _stems(words: Iterable[str]) -> dict[str, str]:
    """FTS5 is asked, so that what is marked is what it matched."""
    ordered = list(words)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE words USING fts5 (text, tokenize='{TOKENIZER}')")
        db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab (words, instance)")
        db.execute("INSERT INTO words VALUES (?)", (" ".join(ordered),))
        # In hex, since the stemmer can cut a character in two.
        return {ordered[place]: stem for stem, place in db.execute("SELECT hex(term), offset FROM stems")}
