"""A page must read the same whether or not its menus are known."""

import random

import pytest

import crawler.content.html
from crawler.content import known_menus, stand_ins
from crawler.content.changes import snapshot
from crawler.content.elements import parse_tree
from crawler.content.html import parse_html
from crawler.content.known_menus import PAGES_BEFORE_USE, KnownMenus
from crawler.content.spam import spam_flags
from tests.support.web import words

URL = "http://site.test/"
LINKS = "".join(f'<li><a href="/{n}?a&amp;b">Part &lt;{n}&gt; &amp; é</a></li>\n' for n in range(24))
MENU = (
    f'<img src="/logo.png?a=&quot;"><h2>Menu</h2><ul>{LINKS}</ul><a rel=nofollow href=/login>Log<br>in</a>'
    '<button><svg><title>Open</title><path d="M0"/></svg></button>'
    '<ul style="display: none"><li><a href=/more>More</a></ul>'
)
MAIN = f"<main><h1>Title</h1><p>{words(1, 80)} <a href=/3?a&b>three</a> <a href=/login>in</a></p></main>"
ODDITIES = [
    *("<div>", "</div>", "</header>", "</section>", "<b>", "</b>", "<a href=/open>", "</a>", "<p>", "</p>", "<li>"),
    *("<table>", "<td>", "</table>", "<select>", "<svg>", "<math>", "<button>", "<object>", "<template>", "<noscript>"),
    *("<!--", "-->", "<script>", "</script>", "<textarea>", "<pre>", "<form>", "</form>", "</body>", "<body hidden>"),
    *("<nav>", "</nav>", "</NAV>", "<main>", "</main>", "<article>", "<footer>", "</footer>", "<h1>", "</h1>", "</li>"),
    *("<div hidden>", "<div style='display:none'>", "<div role=main>", "<div class=sidebar>", "<p><b>stale</p>"),
    *("<p><a href=/stale>x</p>", "<iframe src=/frame></iframe>", "<base href=/base/>", "<title>T</title>", "<wbr>"),
    *("<i itemprop=datePublished content=2021-02-03></i>", "<area href=/area>", "<img src=/b.png>", " text ", "&#13;"),
    *("<span>", "</span>", "<my-box>", "</my-box>", "<frameset>", "<plaintext>", "</template>", "\x1e", "\x1f", "\0"),
    *(
        "<time>2020-01-01</time>",
        "<meta name=robots content=noindex>",
        "<option>",
        "<rp>",
        "<ruby>",
        "</svg>",
        "<i x='",
    ),
    *("<div style='font-size:0'>", "<img hidden src=/h.png>", "<link rel=next href=/2>", "<html lang=de>", "<", "&am"),
    f"<p style='left:-9999px'>{words(2, 25)}</p>",
    *("<img src='a&#13;b'>", "<div ", "<footer ", "<BODY hidden>"),
    f"<style>{' ' * 2100}</style>",
]


def page(menu=MENU, before="<header>", between="</header>", main=MAIN, tag="nav"):
    return f"<!doctype html><body>{before}<{tag} class=top>{menu}</{tag}>{between}{main}<p>End".encode()


def reading(document, **selectors):
    images = [image.attrs.get("src") for image in document.short_tree.tags("img")]
    stated = document.title, document.base, document.published_at, document.language, document.noindex
    links = document.hrefs, document.nofollow_hrefs, list(document.anchors.items())
    text = document.html, document.blocks, document.hidden_text, spam_flags(document, document.shingles().words)
    return stated, links, text, images, snapshot(document, **selectors)


def read_afresh(html):
    return parse_html(html, URL, anchors=True)


def met_before(html):
    menus = KnownMenus()
    assert not any(menus.abridge(html, URL[:-1]) for _ in range(PAGES_BEFORE_USE))
    return parse_html(html, URL, anchors=True, menus=menus)


def count_abridged(html, pages, menus, url=URL):
    return sum(bool(parse_html(html, url, menus=menus).abridged) for _ in range(pages))


@pytest.fixture
def parses(monkeypatch):
    """One entry for each run of the parser, on a page or on a menu."""
    calls = []
    for module in crawler.content.html, stand_ins:
        monkeypatch.setattr(module, "parse_tree", lambda html: calls.append(1) or parse_tree(html))
    return calls


@pytest.mark.parametrize("selectors", [{}, {"watch": ["nav li"]}, {"ignore": ["nav li ~ li"]}])
def test_a_repeated_menu_is_not_parsed_again(selectors):
    html = page(between=f"</header><script>{'x' * 3000}</script><footer x='a > b'><nav>{LINKS}</nav></footer>")
    menus = KnownMenus()
    count_abridged(html, 2 * PAGES_BEFORE_USE, menus)
    document = parse_html(html, URL, anchors=True, menus=menus)
    assert len(document.abridged.swapped) == 2 and not document.short_tree.tags("li")
    assert reading(document, **selectors) == reading(read_afresh(html), **selectors)
    assert len(document.tree.tags("li")) == 48


def test_a_menu_counts_in_full_where_main_is_only_a_shell():
    html = page(main="<main></main>")
    assert met_before(html).abridged and reading(met_before(html)) == reading(read_afresh(html))


def test_what_only_looks_like_a_start_tag_is_no_menu():
    html = page(MENU + "<div hidden>x", before="<div ")
    assert reading(met_before(html)) == reading(read_afresh(html))


def test_a_menu_in_an_odd_place_does_not_hold_the_others_back(parses):
    html = page(between=f"</header><form><nav>{LINKS}</nav></form>")
    assert count_abridged(html, 100, KnownMenus()) > 50
    assert len(parses) == 103


@pytest.mark.parametrize("before", ["<header>", "<form>"])
def test_menus_that_never_pay_cause_little_extra_parsing(parses, before):
    menus = KnownMenus()
    for number in range(200):
        assert parse_html(page(f"{MENU}{number // (PAGES_BEFORE_USE + 1)}", before), URL, menus=menus).tree
    assert len(parses) <= 212


def test_one_site_never_gets_the_menu_of_another():
    menus = KnownMenus()
    assert count_abridged(page(), 10, menus) == 10 - PAGES_BEFORE_USE
    assert not count_abridged(page(), 1, menus, "http://other.test/")


def test_a_full_cache_keeps_the_menus_in_use_and_makes_room_when_they_go_idle(monkeypatch):
    monkeypatch.setattr(known_menus, "_MAX_KEPT_BYTES", 1000)
    monkeypatch.setattr(known_menus, "_PAGES_A_ROUND", 30)
    menus, other = KnownMenus(), "http://other.test/"
    assert count_abridged(page(), 10, menus) and not count_abridged(page(), 10, menus, other)
    assert count_abridged(page(), 1, menus)
    assert 0 < count_abridged(page(), 50, menus, other) < 20


def test_odd_markup_in_and_around_a_menu_changes_nothing():
    chance, swapped, trials = random.Random(1), 0, 600

    def odd():
        return "".join(chance.choices(ODDITIES, k=chance.choice([0, 0, 0, 1, 1, 3])))

    for _ in range(trials):
        tag = chance.choice(["nav", "footer"])
        html = page(odd() + MENU + odd(), odd() + "<header>" + odd(), odd() + "</header>" + odd(), tag=tag)
        document = met_before(html)
        swapped += bool(document.abridged)
        assert reading(document) == reading(read_afresh(html)), html
    assert 0.15 < swapped / trials < 0.85
