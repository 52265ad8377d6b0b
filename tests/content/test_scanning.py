from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.content.scanning import MAX_PLACES, contains, find, lower, places_of_any, places_of_each, translate

seeded = settings(derandomize=True, deadline=None)


def strings(least, most):
    return st.lists(st.sampled_from(b"ab\0\xff"), min_size=least, max_size=most).map(bytes)


@seeded
@given(strings(0, 300), strings(1, 6), st.integers(0, 400), st.integers(0, 400))
def test_a_search_agrees_with_the_built_in_one(text, literal, start, length):
    assert contains(text, literal) == (literal in text)
    assert find(text, literal, start) == text.find(literal, start)
    assert find(text, literal, start, start + length) == text.find(literal, start, start + length)


@seeded
@given(st.binary(max_size=600), st.binary(min_size=256, max_size=256))
def test_a_translation_agrees_with_the_built_in_one_and_leaves_its_text_alone(text, table):
    before = bytearray(text)
    assert (translate(text, table), lower(text)) == (before.translate(table), before.lower())
    assert text == before


@seeded
@given(st.sets(strings(2, 6), max_size=20), strings(0, 300))
def test_every_place_of_every_literal_is_found(literals, text):
    places = {literal: [at for at in range(len(text)) if text.startswith(literal, at)] for literal in literals}
    assert places_of_each(text, literals) == {literal: found for literal, found in places.items() if found}
    assert places_of_any(text, literals) == sorted(at for found in places.values() for at in found)


def test_a_literal_that_fills_the_text_is_followed_only_so_far():
    found = places_of_each(b"ab " * 200_000 + b"cd", [b"ab", b"cd", b"ef"])
    assert {literal: len(places) for literal, places in found.items()} == {b"ab": MAX_PLACES, b"cd": 1}
