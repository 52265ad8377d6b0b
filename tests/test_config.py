import re
from pathlib import Path

import pytest
from scrapy.settings import Settings

from crawler.config import Config
from crawler.config.defaults import OUR_SETTINGS, SCRAPY_SETTINGS, apply_defaults
from crawler.errors import InputError


def config(**given):
    settings = Settings(given)
    apply_defaults(settings, "web")
    return Config.from_settings(settings)


def test_the_narrowest_domain_wins_and_credentials_reach_subdomains_only_on_request():
    sites = config(
        DOWNLOAD_DELAY=2,
        DOMAIN_SETTINGS={
            "a.test": {"DOWNLOAD_DELAY": 3, "RETRY_TIMES": 1, "HEADERS": {"X-Key": "a"}},
            "slow.a.test": {"download_delay": 9},
            "*.b.test": {"COOKIES": {"login": "b"}},
        },
    ).sites
    delays = [sites.of(host).download_delay for host in ("a.test", "www.a.test", "x.slow.a.test", "nota.test")]
    assert delays == [3, 3, 9, 2]
    assert sites.of("slow.a.test").retry_times == 1
    assert (sites.of("a.test").headers, sites.of("www.a.test").headers) == ((("X-Key", "a"),), ())
    assert sites.of("www.b.test").cookies == sites.of("b.test").cookies == (("login", "b"),)


@pytest.mark.parametrize(("given", "seconds"), [("90", 90), ("6h", 21_600), ("1d 12h", 129_600), (0.5, 0.5)])
def test_durations(given, seconds):
    assert config(RECRAWL_MIN_INTERVAL=given).sites.default.recrawl_min_interval == seconds


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"DOWNLOAD_DELAY": -1}, "DOWNLOAD_DELAY must be a number, 0 or more"),
        ({"CLOSESPIDER_PAGECOUNT": "many"}, "CLOSESPIDER_PAGECOUNT must be a whole number"),
        ({"CRAWL_NAME": "../up"}, "CRAWL_NAME must be"),
        ({"RECRAWL_MIN_INTERVAL": "100d"}, "longer than RECRAWL_MAX_INTERVAL"),
        ({"DOMAIN_SETTINGS": {"a.test": {"DOWNLOAD_DELY": 1}}}, "did you mean DOWNLOAD_DELAY"),
        ({"DOMAIN_SETTINGS": '{"a.test": {"COOKIES": {"login": "secret"}'}, "JSON object"),
        ({"DOMAIN_SETTINGS": {"*": {"HEADERS": {"X-Key": "secret"}}}}, "must name their domain"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_shown(given, message):
    with pytest.raises(InputError, match=message) as refusal:
        config(**given)
    assert "secret" not in str(refusal.value)


def test_every_setting_is_in_the_manual():
    manual = set(re.findall(r"[A-Z][A-Z_0-9]+", (Path(__file__).parents[1] / "docs/settings.md").read_text()))
    assert not (OUR_SETTINGS.keys() | SCRAPY_SETTINGS.keys()) - manual
