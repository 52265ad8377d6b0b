import pytest
from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.utils.conf import build_component_list
from scrapy_redis.spiders import RedisSpider

from crawler import Addon
from crawler.config import Config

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


def test_a_project_that_turned_retries_off_gets_none_of_ours():
    assert OUR_RETRY not in middlewares(with_addon(DOWNLOADER_MIDDLEWARES={RETRY: None}))


@pytest.mark.parametrize(
    ("base", "theirs", "uses_redis"),
    [(Spider, {}, False), (RedisSpider, {}, True), (Spider, {"SCHEDULER": "scrapy_redis.scheduler.Scheduler"}, True)],
)
def test_a_scrapy_redis_project_need_name_no_server(base, theirs, uses_redis):
    assert Config.from_settings(with_addon(base, **theirs)).uses_redis == uses_redis
