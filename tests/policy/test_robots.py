import pytest

from crawler.policy.robots import MAX_ROBOTS_BYTES, Robots


def parse(text, encoding="utf-8"):
    robots = Robots.parse(text.encode(encoding), "My-Bot")
    reduced = Robots.parse(robots.text.encode(), "My-Bot")
    assert reduced == robots
    return reduced


@pytest.mark.parametrize(
    ("text", "target", "allowed"),
    [
        ("", "/x", True),
        ("\ufeffUser-agent: *\rDisallow: /x # why", "/x", False),
        ("User-agent: my-bot/1.0\nDisallow: /", "/x", False),
        ("User-agent: MY-BOT crawler\nDisallow: /", "/x", False),
        ("User-agent: my\nDisallow: /", "/x", True),
        ("User-agent: *\nDisallow: /\nUser-agent: my-bot\nDisallow:", "/x", True),
        ("User-agent: my-bot\nDisallow: /a\nUser-agent: my-bot\nDisallow: /x", "/x", False),
        ("User-agent: my-bot\nNote: x\nUser-agent: other\nDisallow: /", "/x", False),
        ("User-agent: *\nDisallow: /\nAllow: /*.html$", "/x.html", True),
        ("useragent *\ndisalow /café", "/caf%C3%A9", False),
        ("User-agent: *\nDisallow: /*?sort=", "/x?sort=1", False),
        ("User-agent: *\nDisallow: /", "/robots.txt", True),
    ],
)
def test_allows(text, target, allowed):
    assert parse(text).allows(f"http://a.test{target}") is allowed


def test_utf16():
    assert not parse("User-agent: *\nDisallow: /", "utf-16").allows("http://a.test/")


@pytest.mark.parametrize(
    ("value", "seconds"), [("1.5", 1.5), ("2,5", 2.5), ("10s", 10), ("-1", None), ("nan", None), ("9" * 400, None)]
)
def test_crawl_delay(value, seconds):
    assert parse(f"User-agent: *\nCrawl-delay: {value}").crawl_delay == seconds


def test_text_holds_only_what_applies_to_us():
    robots = parse("User-agent: other\nDisallow: /theirs\nSitemap: http://a.test/s.xml")
    assert robots.sitemaps == ["http://a.test/s.xml"]
    assert "theirs" not in robots.text


def test_a_rule_cut_by_the_size_limit_is_dropped():
    start, end = "User-agent: *\nDisallow: /\n#", "\nAllow: /p"
    assert not parse(start.ljust(MAX_ROBOTS_BYTES - len(end), "x") + end + "ublic").allows("http://a.test/private")
