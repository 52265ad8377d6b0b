from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.content.html import parse_html
from crawler.content.inline_code import MIN_CODE_BYTES, without_long_code

CODE = "if(i<n)go();" * (MIN_CODE_BYTES // 10)
FILLER = "word " * (MIN_CODE_BYTES // 4)


def reading_of(markup):
    page = parse_html(markup.encode(), "http://site.test/")
    return page.html, page.title, page.text, page.hidden_text, page.hrefs, page.published_at


def assert_reads_as_if_uncut(markup):
    with patch("crawler.content.html.without_long_code", return_value=None):
        whole = reading_of(markup)
    assert reading_of(markup) == whole


def test_long_code_is_cut_and_the_page_keeps_its_markup():
    markup = f"<script async>{CODE}</SCRIPT><style>{FILLER}</style><script>short()</script><p>text"
    short = without_long_code(markup.encode())
    assert (short.cuts, len(short.html) < 150) == (2, True)
    assert reading_of(markup)[:3] == (markup.encode(), None, "text")


@pytest.mark.parametrize(
    "markup",
    [
        f"<!-- <script> --><a href=/a>{FILLER}</a><script></script>",
        f'<p title="<script>"><a href=/a>{FILLER}</a><script></script>',
        f'<script data-x=">{FILLER}">a</script><a href=/a>after</a>',
        f"<textarea><style>{FILLER}</style></textarea>",
        f"<script><!--<script>{FILLER}</script><a href=/inside>code</a></script>after",
        f"<svg><style><p><a href=/a>{FILLER}</a></style></svg>",
        f'<script type="application/LD+JSON">{{"a": "{FILLER}", "datePublished": "2024-03-01"}}</script>',
        f"<svg><g><style><p><a href=/a>{FILLER}</a></style></svg>",
        f"<math><mrow><script>{'<div>' * 6_000}</script>after",
        f'<script type="application/ld&#x2B;json">{{"a": "{FILLER}", "datePublished": "2024-03-01"}}</script>',
        f"<script>{FILLER}</scripts><a href=/inside>code</a></script>after",
        f"before<script>{FILLER}",
    ],
    ids=lambda markup: markup[:24],
)
def test_what_only_looks_like_code_is_kept(markup):
    assert_reads_as_if_uncut(markup)


def test_no_mark_reaches_a_link_s_text():
    page = parse_html(f"<a href=/a>go<script>{CODE}</script></a>".encode(), "http://site.test/", anchors=True)
    assert page.anchors == {"/a": "go"}


PIECES = [
    *("<script>", "</script>", "<SCRIPT>", "</ScRiPt >", "<style>", "</style>", "<!--", "-->", "<svg>", "</svg>"),
    *(
        "<math>",
        "<g>",
        "<![CDATA[",
        "]]>",
        "<textarea>",
        "</textarea>",
        "<template>",
        "<select>",
        "<table>",
        '<a href="',
        '">',
        "<p>",
    ),
    *(FILLER, FILLER, f"<script>{FILLER}", f"{FILLER}</script>", f"<style>{FILLER}</style>"),
]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_page_reads_as_if_uncut(pieces):
    assert_reads_as_if_uncut("".join(pieces))
