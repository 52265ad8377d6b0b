import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.content.similarity.shingles import shingle, split_words
from tests.support.pages_of_prose import prose


def spelled(*blocks):
    words = split_words(blocks)
    return [words.utf8[start:end].tobytes().decode() for start, end in zip(words.starts, words.ends, strict=True)]


def shingles(*blocks):
    found = shingle(blocks)
    return set(found.hashes[found.whole].tolist())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", []),
        ("Don't PANIC: 42!", ["don", "t", "panic", "42"]),
        ("«Été» — Привет", ["été", "привет"]),
        ("東京へ。iPhone15を", ["東", "京", "へ", "iphone15", "を"]),
        ("ไทย", ["ไ", "ท", "ย"]),
        ("lone \ud800 surrogate", ["lone", "surrogate"]),
    ],
)
def test_words(text, words):
    assert spelled(text) == words


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text("ab1 .\n", max_size=25), max_size=4))
def test_ascii_words_hash_alike_whatever_else_is_on_the_page(blocks):
    assert spelled(*blocks) == re.findall(r"\w+", " ".join(blocks))
    assert split_words(blocks).hashes.tolist() == split_words([*blocks, "é"]).hashes.tolist()[:-1]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text(max_size=25), max_size=4))
def test_chunks_cover_any_text(blocks):
    found = shingle(blocks)
    assert found.chunk_lengths.sum() == len(found.hashes) == len(spelled(*blocks))


def test_the_order_of_words_counts_and_that_of_blocks_does_not():
    assert shingles("a b c d e", "f g") == shingles("f g", "a b c d e")
    assert len(shingles("a b c d e", "f g")) == 3
    assert not shingles("a b c d") & shingles("b a c d")


def test_a_passage_gives_the_same_chunks_wherever_it_stands():
    alone, inside = (set(shingle([text]).chunks.tolist()) for text in (prose(1, 400), f"{prose(2)} {prose(1, 400)}"))
    assert len(alone - inside) <= 1 < len(alone)
