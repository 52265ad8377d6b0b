"""`-a external=check`: asks whether an outward link works, and never for its body.

HEAD goes first. Many servers answer it wrongly, so only a GET that is dropped after its headers can condemn a link.
"""

from msgspec.structs import replace
from scrapy import Request
from scrapy.exceptions import StopDownload
from scrapy.http import Response

from crawler.frontier.sites.ticket import Ticket

_HEADERS_ONLY = "crawler_headers_only"


def make_light(request: Request, ticket: Ticket) -> None:
    request.meta["max_retry_times"] = 1
    if ticket.details.attempts or ticket.past.error:
        request.meta[_HEADERS_ONLY] = True
    else:
        request.method = "HEAD"


def stop_after_headers(request: Request) -> None:
    """For the `headers_received` signal."""
    if _HEADERS_ONLY in request.meta:
        raise StopDownload(fail=False)


def is_news(ticket: Ticket, response: Response) -> bool:
    """Whether the link has been found broken, or mended. Only that gives an item."""
    if response.status < 400:
        if not ticket.past.error:
            ticket.capture = None  # a replay would show it as a blank page
        return bool(ticket.past.error)
    if response.request and response.request.method == "HEAD" and response.status != 429:
        ticket.again = replace(ticket.details, attempts=1)
        return False
    return response.status != ticket.past.status
