import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.content.urls import hash_key, normalise, parse_url
from crawler.content.urls.sessions import page_key, strip_sessions

SITE = "http://shop.test"
HEX = "9c1185a5c5e9fc54612808977ee8f548"


@pytest.mark.parametrize(
    ("linked", "plain"),
    [
        (f"/cart;jsessionid={HEX.upper()}.node2?item=4", "/cart?item=4"),
        (f"/cart;JSESSIONID={HEX}/items", "/cart/items"),
        (f"/cart?item=4;jsessionid={HEX}", "/cart?item=4"),
        ("/cart?PHPSESSID=abc&b=2&a=1", "/cart?a=1&b=2"),
        ("/cart?item=4&amp;PHPSESSID=abc", "/cart?item=4"),
        ("/cart?ASPSESSIONIDQQGGQGPG=KLMNOPQRST", "/cart"),
        ("/(S(lit3py55t21z5v55vlm25s55))/cart.aspx", "/cart.aspx"),
        ("/cart.cfm?CFID=77&CFTOKEN=1234", "/cart.cfm"),
        (f"/cart?osCsid={HEX}&item=4", "/cart?item=4"),
        (f"/topic?t=9&sid={HEX}", "/topic?t=9"),
        (f"/topic?s={HEX}&t=9", "/topic?t=9"),
        ("/topic?session_id=k3j4h5g6f7", "/topic"),
        ("/news?utm_source=mail&id=3&fbclid=x", "/news?id=3"),
    ],
)
def test_session_and_tracking_parts_are_not_in_the_key(linked, plain):
    assert page_key(SITE + linked) == page_key(SITE + plain)


@pytest.mark.parametrize(
    "target",
    [
        "/story?sid=1234",
        "/story?sid=12345678901234567890",
        "/story?sid=a-story-of-2020-and-after",
        "/talk?sessionid=31",
        "/bills?session=2021Regular",
        "/?s=running+shoes",
        f"/file?key={HEX}",
        f"/news?newsid={HEX}",
        f"/commit/{HEX}",
        "/wiki/Python_(language)/",
        "/find?q=jsessionid",
        "/map;x=1;y=2",
    ],
)
def test_content_is_kept(target):
    assert page_key(SITE + target) == hash_key(normalise(SITE + target))


def test_ambiguous_names_are_told_from_certain_ones():
    url = f"{SITE}/t?gclid=1&sid={HEX}"
    assert strip_sessions(url) == (f"{SITE}/t?sid={HEX}", f"{SITE}/t", ["sid"])
    assert strip_sessions(url, keep=frozenset({"sid", "gclid"})) == (url, url, [])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("ab/;?&=%()$é", max_size=30))
def test_a_tracking_parameter_never_changes_a_key(target):
    url = parse_url(f"{SITE}/{target}")
    assert page_key(url + ("&" if "?" in url else "?") + "utm_term=x") == page_key(url)
