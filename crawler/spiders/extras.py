"""The fields and files that are made only on request."""

from typing import Any

from crawler.content.item import Page
from crawler.content.urls import resolve
from crawler.frontier.frontier import Frontier
from crawler.frontier.ticket import Ticket
from crawler.spiders.arguments import WebArguments


class Extras:
    def __init__(self, arguments: WebArguments, frontier: Frontier) -> None:
        self._include = arguments.include

    async def read(self, ticket: Ticket) -> dict[str, Any]:
        """What must be known before the page is compared with its last visit."""
        return {}

    def complete(self, page: Page, ticket: Ticket, added: dict[str, Any]) -> None:
        if "links" in self._include:
            document = ticket.reading and ticket.reading.document
            hrefs = [*document.hrefs, *document.nofollow_hrefs] if document else []
            page["links"] = list(
                dict.fromkeys(url for href in hrefs if document and (url := resolve(document.base, href)))
            )
