"""Lets a pipeline know which page its item came from."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawler.frontier.frontier import Frontier
from crawler.frontier.ticket import Ticket


@dataclass(slots=True)
class ItemSource:
    ticket: Ticket
    items: int = 0


# Scrapy runs the pipelines in tasks that it starts from the callback's own, so they inherit this.
item_source: ContextVar[ItemSource | None] = ContextVar("item_source", default=None)


class ItemSourceMiddleware:
    """A spider middleware. The `web` spider sets `item_source` itself."""

    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not crawler.settings["NEAR_DUPLICATE_FIELD"]:
            raise NotConfigured
        return cls(Frontier.of(crawler))

    def process_spider_input(self, response: Response) -> None:
        ticket = response.request and self._frontier.tickets.get(response.request)
        item_source.set(ItemSource(ticket) if ticket else None)
