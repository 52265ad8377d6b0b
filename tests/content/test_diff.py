import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.content.changes.diff import MAX_DIFF_CHARS, text_diff

LONG = " ".join(f"word{n}" for n in range(20_000))


@pytest.mark.parametrize(
    ("old", "new", "diff"),
    [
        ("a\n\nb", "a\n\nb", ""),
        ("a\n\nPrice: $4\n\nb", "a\n\nPrice: $5\n\nb", "- Price: $4\n+ Price: $5"),
        ("a\n\nb", "a\n\nnew\n\nb", "+ new"),
        ("a\n\nb", "b", "- a"),
        ("", "\x1b[2Jx", "+ [2Jx"),
    ],
)
def test_lines(old, new, diff):
    assert text_diff(old, new) == diff


def test_distant_words_in_a_long_paragraph_are_shown_in_context():
    lines = text_diff(LONG, LONG.replace(" word500 ", " first ").replace(" word15000 ", " second ")).splitlines()
    assert [line[:3] for line in lines] == ["- …", "+ …"] * 2
    assert "word499 first word501" in lines[1]
    assert "word14999 second word15001" in lines[3]
    assert max(map(len, lines)) < 140


def test_distant_lines_in_a_long_text_are_found():
    old = LONG.replace(" ", "\n")
    new = old.replace("word500\n", "first\n").replace("word15000\n", "second\n")
    assert text_diff(old, new) == "- word500\n+ first\n- word15000\n+ second"


@pytest.mark.parametrize("new", [LONG[::-1], LONG.replace("1", "x"), LONG.replace(" ", "\n"), "字" * 100_000], ids=len)
def test_size_is_bounded(new):
    assert 0 < len(text_diff(LONG, new)) <= MAX_DIFF_CHARS


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("ab\n", max_size=300), st.text("ab\n", max_size=300))
def test_is_empty_only_for_the_same_lines(old, new):
    assert bool(text_diff(old, new)) == (old.split() != new.split())
