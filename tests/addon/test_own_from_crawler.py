"""Scrapy runs a spider whose `from_crawler` leaves out the base class's, and so does the add-on."""

from tests.support.project import run_spider
from tests.support.web import page

SPIDER = """
import scrapy

class Bare(scrapy.Spider):
    name = "bare"

    @classmethod
    def from_crawler(cls, crawler, home):
        return cls(start_urls=[home], settings=crawler.settings)

    def parse(self, response):
        yield {"url": response.url}
"""


def test_a_spider_without_a_crawler_attribute_is_crawled(web, cli):
    site = web.site({"/": page("home")})
    (cli.folder / "bare.py").write_text(SPIDER)
    run = run_spider(cli, "bare.py", command=["runspider"], home=site.url())
    assert run.items == [{"url": site.url()}], run.stderr
