"""Decompression within DOWNLOAD_MAXSIZE, with a failure that names its cause."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.responsetypes import responsetypes

from crawler.net.compression import ACCEPT_ENCODING, decompress
from crawler.net.errors import BadEncoding, TooLarge


class CompressionMiddleware:
    """Undoes Content-Encoding for `web`."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not crawler.settings.getbool("COMPRESSION_ENABLED"):
            raise NotConfigured
        return cls(crawler.settings.getint("DOWNLOAD_MAXSIZE"))

    def process_request(self, request: Request) -> None:
        request.headers.setdefault(b"Accept-Encoding", ACCEPT_ENCODING)

    def process_response(self, request: Request, response: Response) -> Response:
        codings = response.headers.pop(b"Content-Encoding", None)
        if not codings or not response.body:
            return response
        max_bytes = request.meta.get("download_maxsize", self._max_bytes) or 1 << 40
        try:
            body = decompress(response.body, b",".join(codings), max_bytes)
        except (BadEncoding, TooLarge):
            if 200 <= response.status < 300:
                raise
            return response  # a damaged body must not hide the status of a redirect or an error
        return response.replace(cls=responsetypes.from_args(response.headers, response.url, body=body), body=body)
