import pytest
from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.utils.conf import build_component_list
from scrapy_redis.spiders import RedisSpider

from crawler import Addon
from crawler.config import Config
from crawler.config.ordinary import differences

RETRY, ROBOTS = (f"scrapy.downloadermiddlewares.{n}Middleware" for n in ("retry.Retry", "robotstxt.RobotsTxt"))
OUR_RETRY = "crawler.middlewares.retry.RetryMiddleware"


def with_addon(base=Spider, **theirs):
    """Only the settings: nothing connects."""
    crawler = Crawler(type("Theirs", (base,), {"name": "theirs"}), theirs)
    crawler.spider = crawler.spidercls()
    Addon(crawler).update_settings(crawler.settings)
    return crawler.settings


def middlewares(settings):
    return build_component_list(settings.getwithbase("DOWNLOADER_MIDDLEWARES"))


def test_their_settings_win_except_for_the_replaced_components():
    theirs = {"DOWNLOAD_DELAY": 7, "USER_AGENT": "theirs", "ROBOTSTXT_OBEY": False, "CONCURRENT_REQUESTS": 3}
    settings = with_addon(
        **theirs,
        SCHEDULER="their.Scheduler",
        DOWNLOADER_MIDDLEWARES={RETRY: 90, ROBOTS: 91},
        DOWNLOAD_HANDLERS={"http": "their.Handler", "file": "their.Handler"},
    )
    assert {name: settings[name] for name in theirs} == theirs
    assert settings["DOWNLOAD_HANDLERS"]["http"] == settings["DOWNLOAD_HANDLERS"]["file"] == "their.Handler"
    assert settings["SCHEDULER"] == "crawler.scheduler.Scheduler"
    assert {RETRY, ROBOTS, OUR_RETRY}.intersection(middlewares(settings)) == {OUR_RETRY}


@pytest.mark.parametrize(
    ("theirs", "pace"),
    [
        ({}, (1, 10, 1, 4)),
        ({"DOWNLOAD_DELAY": 2, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}, (2, 10, 1, 4)),
        ({"CONCURRENT_REQUESTS_PER_DOMAIN": 32}, (0, 0, 32, 32)),
        (
            {"CONCURRENT_REQUESTS_PER_DOMAIN": 2, "DOWNLOAD_DELAY": 3, "CONCURRENT_REQUESTS_PER_ADDRESS": 2},
            (3, 0, 2, 2),
        ),
        ({"CONCURRENT_REQUESTS": 24}, (1, 10, 1, 24)),
        ({"CONCURRENT_REQUESTS": 24, "CONCURRENT_REQUESTS_PER_IP": 2}, (1, 10, 1, 2)),
        ({"AUTOTHROTTLE_ENABLED": True}, (0, 0, 8, 16)),
    ],
)
def test_our_pace_steps_aside_for_a_projects_own(theirs, pace):
    site = Config.from_settings(with_addon(**theirs)).sites.default
    concurrency = site.concurrent_requests_per_domain, site.concurrent_requests_per_address
    assert (site.download_delay, site.politeness_latency_factor, *concurrency) == pace


def test_one_paragraph_names_changed_defaults_and_settings_with_no_effect():
    settings = with_addon(DOWNLOAD_DELAY=3, DOWNLOADER_CLIENTCONTEXTFACTORY="a.B", SCHEDULER_PRIORITY_QUEUE="a.C")
    said = differences(settings, uses_our_handler=True)
    assert "no effect: SCHEDULER_PRIORITY_QUEUE, DOWNLOADER_CLIENTCONTEXTFACTORY." in said
    assert "DOWNLOAD_TIMEOUT=30" in said and "DOWNLOAD_DELAY" not in said and "file:" in said
    assert "CONTEXTFACTORY" not in differences(settings, uses_our_handler=False)
    assert "no effect: SCHEDULER." in differences(with_addon(SCHEDULER="a.D"), uses_our_handler=True)
    assert "no effect" not in differences(with_addon(), uses_our_handler=True)


def test_a_project_that_turned_retries_off_gets_none_of_ours():
    assert OUR_RETRY not in middlewares(with_addon(DOWNLOADER_MIDDLEWARES={RETRY: None}))


@pytest.mark.parametrize(
    ("base", "theirs", "uses_redis"),
    [(Spider, {}, False), (RedisSpider, {}, True), (Spider, {"SCHEDULER": "scrapy_redis.scheduler.Scheduler"}, True)],
)
def test_a_scrapy_redis_project_need_name_no_server(base, theirs, uses_redis):
    assert Config.from_settings(with_addon(base, **theirs)).uses_redis == uses_redis


def test_a_replaced_scheduler_or_downloader_is_named():
    settings = with_addon(SCHEDULER="theirs.Scheduler", DOWNLOADER="theirs.Downloader")
    assert "no effect: SCHEDULER, DOWNLOADER." in differences(settings, uses_our_handler=True)


def test_a_bare_spider_class_needs_no_name():
    crawler = Crawler(Spider)
    Addon(crawler).update_settings(crawler.settings)
    assert crawler.settings["CRAWL_NAME"] == "spider"
