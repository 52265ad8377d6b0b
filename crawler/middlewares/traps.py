"""The session-ID and trap middleware."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.frontier.frontier import Frontier


class SessionIdMiddleware:
    """Shows each reply to its site's judge, which learns which parts of URLs are sessions and which patterns are traps.

    The frontier asks the same judge about every link, so a trap's URLs are never queued.
    """

    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(Frontier.of(crawler))

    async def process_response(self, request: Request, response: Response) -> Response:
        ticket = self._frontier.tickets.get(request)
        if ticket and ticket.record and not 300 <= response.status < 400:
            await self._frontier.inspection.inspect_with_others(ticket, response)
        return response
