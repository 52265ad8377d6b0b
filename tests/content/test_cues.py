import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.content.cues import MAX_PLACES_OF_A_CUE, Cues


def strings(least, most):
    return st.lists(st.sampled_from(b"ab\0\xff"), min_size=least, max_size=most).map(bytes)


@settings(derandomize=True, deadline=None)
@given(st.lists(strings(2, 6), max_size=20), strings(0, 300))
def test_every_place_of_every_cue_is_found(cues, text):
    places = {cue: [at for at in range(len(text)) if text.startswith(cue, at)] for cue in cues}
    assert Cues(cues).find(text) == {cue: found for cue, found in places.items() if found}


@pytest.mark.parametrize("repeats", [5_000, 200_000])
def test_a_cue_that_fills_the_text_is_followed_only_so_far(repeats):
    found = Cues([b"ab", *(b"cue%d" % n for n in range(9))]).find(b"ab cue1 " * repeats + b"cue2")
    assert {cue: len(places) for cue, places in found.items()} == {
        b"ab": MAX_PLACES_OF_A_CUE,
        b"cue1": MAX_PLACES_OF_A_CUE,
        b"cue2": 1,
    }
