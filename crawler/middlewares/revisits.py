"""Conditional requests for every spider, and change detection for spiders other than `web`."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.frontier.frontier import Frontier
from crawler.frontier.sites.failures import Unchanged


class RevisitMiddleware:
    """Sets `meta["change"]` for a callback, and spares it the pages that have not changed."""

    def __init__(self, frontier: Frontier) -> None:
        self._frontier, self._revisits = frontier, frontier.revisits

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(Frontier.of(crawler))

    def process_request(self, request: Request) -> None:
        ticket = self._frontier.tickets.get(request)
        if (
            ticket
            and ticket.past.content
            and (ticket.follows_links or not self._frontier.config.recrawl_unchanged_items)
        ):
            request.headers.update(self._revisits.validators(ticket))

    def process_response(self, request: Request, response: Response) -> Response:
        ticket = self._frontier.tickets.get(request)
        if ticket is None or ticket.follows_links or not self._revisits.applies_to(ticket):
            return response
        change = request.meta["change"] = self._revisits.compare(ticket, response)
        if change == "unchanged" and not self._frontier.config.recrawl_unchanged_items:
            ticket.status, request.errback = response.status, None
            raise Unchanged(request.url)
        return response
