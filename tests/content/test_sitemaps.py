import gzip
from collections import namedtuple

import pytest

from crawler.content.sitemaps import Sitemap, SitemapEntry, is_sitemap

Parsed = namedtuple("Parsed", "kind entries")
DAY = 86_400
A, B = "http://a.test/a", "http://a.test/b?x=1&copy=2"


def parse(body, max_bytes=100_000):
    sitemap = Sitemap(body, "http://a.test/map", max_bytes)
    return (
        Parsed(sitemap.kind, [entry for entries in sitemap.slices() for entry in entries]) if is_sitemap(body) else None
    )


@pytest.mark.parametrize("encode", [str.encode, lambda s: gzip.compress(s.encode()), lambda s: s.encode("utf-16")])
@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (
            "urlset",
            f"\n<?xml version='1.0'?><urlset><!-- <loc>/old</loc> --><url><loc> {A} </loc><image:loc>/i</image:loc>"
            f"<lastmod>1970-01-02</lastmod></url><url><loc>{B}</loc></url><url><loc>http://a.test/cut",
        ),
        (
            "index",
            "<s:sitemapindex><s:sitemap><s:lastmod>1970-01-02T01:00+01:00</s:lastmod><s:loc>/a</s:loc></s:sitemap>"
            f"<s:sitemap><s:loc><![CDATA[{B}]]></s:loc></s:sitemap></s:sitemapindex>",
        ),
        (
            "rss",
            f"<rss><link>/home</link><item><link>{A}</link><pubDate>Fri, 02 Jan 1970 00:00:00 GMT</pubDate></item>"
            f"<item><description><![CDATA[<link>/no</link>]]></description><guid>{B}</guid></item></rss>",
        ),
        (
            "atom",
            "<feed><entry><link rel='edit' href='/no'/><link href='a'/><updated>1970-01-02T00:00:00Z</updated></entry>"
            '<entry><link href="b?x=1&amp;copy=2"/></entry></feed>',
        ),
    ],
)
def test_xml_forms(kind, text, encode):
    assert parse(encode(text)) == Parsed(kind, [SitemapEntry(A, DAY), SitemapEntry(B)])


def test_text():
    assert parse(f"\ufeff{A}\r\n\r\nnote\n{B}".encode()) == Parsed("text", [SitemapEntry(A), SitemapEntry(B)])


@pytest.mark.parametrize("body", [b"", b"Not found", b"<html><pre>\nhttp://a.test/\n</pre>", b"\x1f\x8bjunk"])
def test_other_things_are_not_sitemaps(body):
    assert parse(body) is None


def test_unpacking_stops_at_the_limit_and_drops_the_cut_line():
    assert parse(gzip.compress(f"{A}\n".encode() * 100_000), 2 * len(A) + 1).entries == [SitemapEntry(A)]


def test_declared_entities_are_not_expanded():
    body = b'<!DOCTYPE urlset [<!ENTITY e "expanded">]><urlset><url><loc>/&e;</loc></url></urlset>'
    assert parse(body).entries == [SitemapEntry("http://a.test/&e;")]
