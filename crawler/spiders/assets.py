"""`-a assets=true`: what a replay of a page needs goes through the frontier into the archive."""

from scrapy.http import Response

from crawler.content.encoding import decode_text
from crawler.frontier.frontier import Frontier
from crawler.frontier.sites.ticket import Ticket
from crawler.model import Kind

# An asset's depth counts the style sheets above it, so that an endless chain of @import ends.
MAX_NESTING = 8


def add_assets(frontier: Frontier, ticket: Ticket) -> None:
    # Here, because compiling its patterns would add to every command's start.
    from crawler.content.html.assets import page_assets, sheet_assets

    reading, is_asset = ticket.reading, ticket.details.kind == Kind.ASSET
    if reading and reading.document:
        if not is_asset:
            frontier.links.add_beside(ticket, page_assets(reading.document), Kind.ASSET, 1)
    elif reading and _is_style_sheet(reading.url, reading.content_type):
        depth = ticket.depth + 1 if is_asset else 2
        if depth <= MAX_NESTING:
            css = decode_text(reading.body, reading.content_type)
            frontier.links.add_beside(ticket, sheet_assets(css, reading.url), Kind.ASSET, depth)


def reclaim_page(frontier: Frontier, ticket: Ticket, response: Response) -> None:
    """An asset that turns out to be a page, as where a missing image redirects, has taken that page's place."""
    is_page = ticket.reading and ticket.reading.kind in ("html", "pdf")
    if is_page and frontier.links.refuse(ticket.url, ticket.site.host, ticket.depth, Kind.PAGE) is None:
        ticket.details.kind = Kind.PAGE
        frontier.inspection.inspect(ticket, response)


def _is_style_sheet(url: str, content_type: str) -> bool:
    return content_type.lstrip().lower().startswith("text/css") or url.partition("?")[0].lower().endswith(".css")
