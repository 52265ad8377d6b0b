"""Replies of which the start is worth having even if the whole is too large: robots.txt and sitemaps."""

from scrapy.http import Response
from scrapy.responsetypes import responsetypes

from crawler.content.sitemaps import is_sitemap
from crawler.frontier.sites.site import Fetch
from crawler.net.compression import decompress
from crawler.net.errors import TooLarge


def start_of(response: Response, max_bytes: int, fetch: Fetch | None) -> Response:
    """Decompressed here, since a middleware would refuse what unpacks past its limit."""
    if not 200 <= response.status < 300:
        return response
    codings = b",".join(response.headers.getlist(b"Content-Encoding"))
    body = decompress(response.body, codings, max_bytes, truncates=True, is_cut="download_stopped" in response.flags)
    usual_limit = fetch.site.config.download_maxsize if fetch else 0
    if 0 < usual_limit < len(body) and not is_sitemap(body):
        raise TooLarge(f"the reply is larger than {usual_limit} bytes")
    response.headers.pop(b"Content-Encoding", None)
    return response.replace(cls=responsetypes.from_args(response.headers, response.url, body=body), body=body)
