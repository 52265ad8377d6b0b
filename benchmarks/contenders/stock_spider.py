"""The crawl as a Scrapy user would write it: a CrawlSpider that saves each page's title and text."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class StockSpider(CrawlSpider):
    name = "stock"
    rules = (Rule(LinkExtractor(), callback="save", follow=True),)
    start_urls = Path("seeds.txt").read_text().split()

    def save(self, response: HtmlResponse) -> Iterator[dict[str, Any]]:
        text = response.xpath("//body//text()[not(ancestor::script)]").getall()
        yield {"url": response.url, "title": response.css("title::text").get(), "text": " ".join(text)}
