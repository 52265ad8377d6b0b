import pytest
from warcio import ArchiveIterator

from crawler.content.html.assets import page_assets, sheet_assets
from crawler.content.html.document import parse_html
from tests.support.web import Answer, file, moved, page

AT_ONCE = dict.fromkeys(("RECRAWL_INITIAL_INTERVAL", "RECRAWL_MIN_INTERVAL", "RECRAWL_MAX_INTERVAL"), 0.001)


def names(urls):
    return [url.removeprefix("http://a.test/") for url in urls]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            '<img src=a srcset="b 1x,c,d 2x, e, f"><picture><source srcset="g 9w"></picture>',
            ["a", "b", "c,d", "e", "f", "g"],
        ),
        ('<link rel="Shortcut Icon" href=a><link rel=preload as=font href=b><link rel=next href=no>', ["a", "b"]),
        ('<base href="/x/"><script src=a></script><p hidden style="background: url(&quot;b&quot;)">', ["x/a", "x/b"]),
        ('<style>@import "a";</style><noscript><img src=b></noscript><img src="data:,x" data-src=c>', ["a", "b", "c"]),
        ('<video src=no poster=a><source src=no></video><svg><use href="b#i"/><use href="#i"/></svg>', ["a", "b"]),
        ('<img src=""><img src="#"><img src="blob:x"><a href="no.png">x</a>', []),
    ],
)
def test_what_a_page_needs(html, expected):
    assert names(page_assets(parse_html(html.encode(), "http://a.test/p"))) == expected


@pytest.mark.parametrize(
    ("css", "expected"),
    [
        ("@import'a';@import URL( b ) print;@font-face{src:url('c?#iefix') format('no')}", ["a", "b", "c?"]),
        ("/* url(no) */a{content:'url(no)';fill:url(#no)}@namespace x url(http://no.test/);", []),
        ("a{b:image-set('a' 1x type('no/no'),url(b) 2x);content:'no'}", ["a", "b"]),
        (r"""a{b:url(\61 \(1\));c:url("data:image/svg+xml,<a b='url(no)'/>")}""", ["a(1)"]),
        pytest.param("url(" * 50_000 + "\n'" + "\\'" * 50_000 + "\n" + "/* " * 50_000, [], id="unclosed"),
    ],
)
def test_what_a_style_sheet_needs(css, expected):
    assert names(sheet_assets(css, "http://a.test/s.css")) == expected


def test_assets_are_archived_once_and_revisited_and_give_no_items(web, cli):
    image = Answer(b"\x89PNG\0\0\0", headers={"Content-Type": "image/png", "ETag": '"1"'})
    cdn = web.site(
        {"/robots.txt": file("User-agent: *\nDisallow: /private"), "/font.woff2": image, "/x": page("x", "/y")}
    )
    head = '<link rel="stylesheet" href="/css/main.css"><link rel="stylesheet" href="/loop.css?0">'
    foreign = f'<img src="{cdn.url("/private.png")}"><img src="{cdn.url("/x")}">'
    site = web.site(
        {
            "/": page("home", "/one", "/big.png", head=head, body=f'<img src="/moved.png"><img src="/also">{foreign}'),
            "/one": page("one", "/two", "/big.png", head=head),
            "/two": page("two", body='<img src="/big.png"><img src="/missing.png">'),
            "/also": page("also"),
            "/moved.png": moved("/here.png"),
            "/css/main.css": file('@import "more.css";', "text/css"),
            "/css/more.css": file(f"@font-face {{ src: url({cdn.url('/font.woff2')}) }}", "text/css"),
            "/loop.css": lambda visit: file(f'@import "?{int(visit.target.split("?")[1]) + 1}";', "text/css"),
            **dict.fromkeys(("/big.png", "/here.png", "/new.png"), image),
        }
    )
    options = {"assets": "true", "ALLOWED_NETWORKS": cdn.host, **AT_ONCE}
    run = cli.crawl(site.url(), **options)
    assert set(run.pages) == {site.url(path) for path in ("/", "/one", "/two", "/also")}
    assert len(site.fetched) == len(set(site.fetched))
    assert sum(target.startswith("/loop.css") for target in site.fetched) == 8
    assert sorted(cdn.fetched) == ["/font.woff2", "/x"]
    with next(cli.folder.rglob("*.warc.gz")).open("rb") as warc:
        archived = {
            each.rec_headers["WARC-Target-URI"] for each in ArchiveIterator(warc) if each.rec_type == "response"
        }
    assert {*map(site.url, ("/big.png", "/here.png", "/css/more.css")), cdn.url("/font.woff2")} <= archived

    site.pages["/css/more.css"] = file("p { background: url(../new.png) }", "text/css")
    site.visits.clear()
    assert cli.crawl(site.url(), **options).items == []
    assert "/new.png" in site.fetched
    assert [visit.headers.get("if-none-match") for visit in site.visits if visit.path == "/big.png"] == ['"1"']
