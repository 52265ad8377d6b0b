import pytest

from crawler.extract.markdown import read_markdown
from crawler.extract.steps import Subject

PROSE = "This sentence is long enough to be taken for prose, since it runs on for more than eighty characters."
MENU = '<a href="/">Home</a> | <a href="/shop">Shop</a>'


def markdown(html):
    return read_markdown(Subject("http://a.test/d/p", html.encode()))


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<h2>Care<a href="#care">¶</a></h2><p>Rinse\nwell', "## Care\n\nRinse well"),
        ("<ol><li>a<ul><li>b</ul><li>c</ol>", "1. a\n   - b\n2. c"),
        ("<table><tr><th>a<th>b<tr><td>1|2<td>3</table>", "| a | b |\n| --- | --- |\n| 1\\|2 | 3 |"),
        ('<pre><code class="language-c">if (a &lt;b)\n\tc;</code></pre>', "```c\nif (a <b)\n\tc;\n```"),
        ("<table><tr><td>a<td>b<tr><td>1<td>2</table>", "|  |  |\n| --- | --- |\n| a | b |\n| 1 | 2 |"),
        ("<dl><dt>f()<dd><pre><a href=x>a</a>\n  b</pre></dl>", "f()\n\n```\na\n  b\n```"),
        ("<p><code>&lt;b&gt;\nx</code> is &lt;b&gt;, 2*3*4", "`<b> x` is \\<b>, 2\\*3\\*4"),
        ('<p>See <a href="../x#y" title="t">it</a>', "See [it](http://a.test/x#y)"),
        ('<p>Do <a href="javascript:go()">it</a>', "Do it"),
        ('<img src="data:,x" data-src="i.png" alt="A"><img src="data:,y">', "![A](http://a.test/d/i.png)"),
        ("<p>[x](javascript:y)<p>[1]: z<p>\\&lt;b>", "[x]\\(javascript:y)\n\n[1]\\: z\n\n\\\\\\<b>"),
        ('<p>Go!<a href="/x">x</a><img src="/i" alt="<b>">', "Go\\![x](http://a.test/x)![\\<b>](http://a.test/i)"),
        ("<table><tr><th>a<td>b<tr><th>1<td>2</table>", "|  |  |\n| --- | --- |\n| a | b |\n| 1 | 2 |"),
        ("<p>Seen<p hidden>No<script>no</script><style>no</style><button>Copy</button>", "Seen"),
        ("<p>Checksum:<p>d41d8cd98f00b204e9800998ecf8427e", "Checksum:\n\nd41d8cd98f00b204e9800998ecf8427e"),
    ],
)
def test_markup(html, expected):
    assert markdown(html) == expected


@pytest.mark.parametrize(
    "html",
    [
        f"<nav>{MENU}</nav><h1>Title</h1><p>Short.</p><footer>Legal</footer>",
        f"<p>Sale!</p><h1>Title</h1><main><div class=breadcrumbs>{MENU}</div><p>Short.</p></main><p>Legal</p>",
        f"<header><h1><a href=/>Site</a></h1>{MENU}</header><article><header><h1>Title</h1></header>Short.</article>",
        f"{MENU}<hr><h1>Title</h1><p>Short.</p><hr>{MENU}",
        f"<main><ul><li>{MENU}</ul><h1>Title</h1><p>Short.</p></main>",
        f"<div><h1>Site</h1><ul><li>{MENU * 2}</ul></div><h1>Title</h1><p>Short.</p>",
        f"<div><h2>Aisles</h2>{MENU * 2}</div><h1>Title</h1><p>Short.</p><div><ul><li>{MENU * 2}</ul>© Acme</div>",
        f"<div><div>{MENU}</div><div><h1>Title</h1><p>Short.</p></div><div>{MENU}</div></div>",
    ],
)
def test_menus_are_left_out_of_short_pages(html):
    assert markdown(html) == "# Title\n\nShort."


def test_unmarked_boxes_of_links_around_an_article_are_left_out():
    box = f"<div><h3>Latest</h3><ul>{'<li><a href=/x>The ferry is closed for a week</a>' * 3}</ul></div>"
    article = f"<div><h1><a href=p>Title</a></h1></div><p>{PROSE}<p>{PROSE}"
    found = markdown(f"<p>{PROSE}</p>{box}<div><div>{article}</div>{box}</div><ul><li>{MENU * 3}</ul>")
    assert found == f"{PROSE}\n\n# [Title](http://a.test/d/p)\n\n{PROSE}\n\n{PROSE}"


@pytest.mark.parametrize(
    "html",
    [
        f"<ul>{'<li><a href=/x>Wanted: a headline of some length</a>' * 3}</ul><p>{PROSE}",
        f"<div><h1>Kettles</h1>{PROSE}</div><div>{'<a href=/x>Wanted kettle</a> $9 ' * 3}</div>",
        f"<div><h1>Guide</h1>{PROSE}</div><div><p>Contents<ul>{'<li><a href=/x>Wanted</a>' * 3}</ul></div>",
        f"<div><h1>Aisles</h1></div><ul>{'<li><a href=/x>Wanted</a>' * 3}</ul>",
    ],
)
def test_links_that_are_the_point_of_a_page_stay(html):
    assert markdown(html).count("Wanted") == 3


def test_a_table_of_contents_and_a_restaurants_menu_are_content():
    found = markdown(f'<p>{PROSE}<div class="menu">Soup 4</div><ul><li><a href="1">One</a><li><a href="2">Two</a></ul>')
    assert found == f"{PROSE}\n\nSoup 4\n\n- [One](http://a.test/d/1)\n- [Two](http://a.test/d/2)"


def test_a_table_that_lays_out_the_page_is_not_a_table():
    found = markdown(f"<table><tr><td>{MENU}<td><h1>Title</h1><p>{PROSE}</p><pre>a\nb</pre></table>")
    assert found == f"# Title\n\n{PROSE}\n\n```\na\nb\n```"
    found = markdown(f"<h1>Site</h1><table><tr><td>{(MENU + '<br>') * 3}<td><p>{PROSE}<p>End</table>")
    assert found == f"# Site\n\n{PROSE}\n\nEnd"
    found = markdown("<table><tr><td>Left<td>Right<tr><td><table><tr><th>a<th>b<tr><td>1<td>2</table></table>")
    assert found == "Left\n\nRight\n\n| a | b |\n| --- | --- |\n| 1 | 2 |"


def test_a_link_with_only_a_namespaced_href_keeps_its_text():
    assert "Sums" in markdown('<h1><math><a xlink:href="/x">Sums</a></math></h1><p>Text.</p>')
