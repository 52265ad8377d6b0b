import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.content import urls


@pytest.mark.parametrize(
    ("href", "expected"),
    [
        ("c#top", "http://a.test/b/c"),
        ("#/route", "http://a.test/b/"),
        ("\n \\docs\\a b", "http://a.test/docs/a%20b"),
        ("//me:pw@B.test:80?wsdl", "http://me:pw@b.test/?wsdl"),
        ("/\ud800", "http://a.test/%EF%BF%BD"),
        ("http://[oops", None),
        ("javascript:go()", None),
    ],
)
def test_resolve(href, expected):
    assert urls.resolve("http://a.test/b/", href) == expected


def test_routes_are_kept_on_request():
    assert urls.resolve("http://a.test/", "#!x", keep_routes=True) == "http://a.test/#!x"
    assert urls.parse_url("http://a.test/#/x") == "http://a.test/#/x"


@pytest.mark.parametrize(
    ("url", "host", "origin", "target", "credentials"),
    [
        ("https://a/", "a", "https://a", "/", None),
        ("http://me:p%40w@a.test.:81/x?y#/z", "a.test", "http://a.test.:81", "/x?y", "me:p@w"),
        ("http://[::1]:81/@me", "[::1]", "http://[::1]:81", "/@me", None),
        ("http://[::1]/", "[::1]", "http://[::1]", "/", None),
    ],
)
def test_parts(url, host, origin, target, credentials):
    assert (urls.host_of(url), urls.origin_of(url), urls.target_of(url)) == (host, origin, target)
    assert urls.split_credentials(url)[1] == credentials


@pytest.mark.parametrize(
    ("target", "key"),
    [
        ("/%7ea%2fb%26?", "/~a%2Fb%26"),
        ("/?b=2&&a=9&a=1&c", "/?a=9&a=1&b=2&c"),
        ("/90%?x[]=|", "/90%25?x%5B%5D=%7C"),
        ("/#/route?b&a", "/#/route?b&a"),
    ],
)
def test_normalise(target, key):
    assert urls.normalise(f"http://a.test{target}") == f"http://a.test{key}"


@settings(derandomize=True, deadline=None)
@given(st.text("ab/?&=%2F5#!é [@"))
def test_a_key_is_its_own_key(target):
    key = urls.normalise(urls.parse_url(f"http://a.test/{target}"))
    assert urls.normalise(key) == key
    assert 0 <= urls.hash_key(key) < 2**63


@pytest.mark.parametrize(
    ("host", "domain"),
    [
        ("www.example.co.uk", "example.co.uk"),
        ("x.me.github.io", "me.github.io"),
        ("www.a.test", "a.test"),
        ("localhost", "localhost"),
        ("127.0.0.1", "127.0.0.1"),
        ("[::1]", "[::1]"),
    ],
)
def test_registered_domain(host, domain):
    assert urls.registered_domain(host) == domain


def test_media_is_told_by_the_paths_extension():
    media = ["/a.JPG", "/a.js?v=1", "/a.tar.gz", "/a.png;jsessionid=1"]
    pages = ["/", "/a.pdf", "/a.txt", "/view?file=a.jpg", "/a.zip/", "/sitemap.xml.gz", "/wiki/Node.js"]
    assert [target for target in media + pages if urls.is_media(f"http://site.zip{target}")] == media
