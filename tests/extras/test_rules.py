import msgspec
import pytest

from crawler.content.html.document import parse_html
from crawler.errors import InputError
from crawler.extract.matching import read_field
from crawler.extract.rules import read_rules
from crawler.extract.steps import Subject

PAGE = """<meta name="sku" content="K-17"><script>var stock = 12;</script><h1>Café <b>kettle</b><!-- x -->s</h1>
<span class="price"> <i>now</i> $24.50 </span><ul><li>red<li>blue</ul><a href="/buy">Call 555&nbsp;0100</a>"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "rules.toml").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_rules(str(tmp_path / "rules.toml"))

    return load


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ('"span.price::text"', "$24.50"),
        ('"h1"', "Café kettles"),
        ('"ul"', "red blue"),
        ('"a::attr(href)"', "/buy"),
        ('"meta[name=sku]"', "K-17"),
        ('"//li[2]/text()"', "blue"),
        ('"count(//li)"', "2"),
        ('"xpath: //h1/b"', "kettle"),
        (r"'regex:\d{3} \d{4}'", "555 0100"),
        (r"{ regex = 'stock = (\d+)' }", None),
        (r"{ regex = 'stock = (\d+)', source = true }", "12"),
        (r"{ css = 'script', regex = '\d+' }", "12"),
        (r"{ css = '.price', regex = '\$([\d.]+)' }", "24.50"),
        ("{ css = 'h1 b', source = true }", "<b>kettle</b>"),
        ("{ css = 'li', all = true }", ["red", "blue"]),
        ("['.missing', { xpath = '//li' }]", "red"),
        ('".missing"', None),
    ],
)
def test_a_rule(load, rule, expected):
    document = parse_html(PAGE.encode(), "http://a.test/")
    rules = msgspec.to_builtins(load(f"[fields]\nx = {rule}").general["x"])
    assert read_field(Subject("", document.html, document.text), rules) == expected


def test_the_narrowest_domain_wins(load):
    rules = load('[fields]\na = "p"\n[domains."B.test"]\na = "q"\nb = "q"\n[domains."x.b.test".fields]\nb = "s"')

    def tags(host):
        return {name: rule.xpath[-1] for name, [rule] in rules.for_url(f"http://{host}:81/").items()}

    assert rules.names == ("a", "b")
    assert [tags(host) for host in ("ab.test", "www.b.test", "x.b.test")] == [
        {"a": "p"},
        {"a": "q", "b": "q"},
        {"a": "q", "b": "s"},
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_as_editors_save_it(load, encoding, newline):
    assert load(f'[Fields]{newline}\xa0\xa0"café" = "p"{newline}'.encode(encoding)).names == ("café",)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no rules"),
        ('price = "p"', "under a heading"),
        ('[feilds]\nprice = "p"', "did you mean fields"),
        ("[fields]\nprice = span.price", "line 2.*in quotes.*price"),
        ("[fields]\nprice = “p”", "straight quotes.*price"),
        ('[fields]\nprice = { regex = "\\d+" }', "single quotes.*price"),
        ('[fields]\nprice = { regex = "\\bx" }', "'price'.*backspace"),
        ('[fields]\nprice = "p"\nprice = "q"', "line 3.*used before.*price"),
        ('[fields]\nprice = "p::txt"', "'price'.*not a CSS selector"),
        ("[fields]\nprice = '(\\d+) EUR'", "'price'.*regex"),
        ('[fields]\nprice = "//p["', "'price'.*not XPath"),
        ('[fields]\nprice = { regex = "(" }', "'price'.*not a regular expression"),
        ('[fields]\nprice = { regexp = "a" }', "'price'.*did you mean regex"),
        ('[fields]\nprice = { css = "a", xpath = "//a" }', "'price'.*not both"),
        ('[fields]\nprice = { css = "a", all = "yes" }', "'price'.*true or false"),
        ('[fields]\nprice = ""', "'price'.*empty"),
        ("[fields]\nprice = 3", "'price'.*not a rule"),
        ('[domains."a.test"]\nprice = "["', "'price' of a.test"),
        ('[domains.a.test]\nprice = "p"', "in quotes"),
        ('[domains."a.test/shop"]\nprice = "p"', "not a domain"),
        pytest.param("# x\n" * 300_000, "over 1,000,000", id="huge"),
    ],
)
def test_a_mistake_is_named(load, content, words):
    with pytest.raises(InputError, match=words):
        load(content)
