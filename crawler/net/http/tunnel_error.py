"""Apart from the other errors, since Scrapy's handler is slow to import and few crawls meet this one."""

from scrapy.core.downloader.handlers.http11 import TunnelError
from scrapy.exceptions import DownloadConnectionRefusedError


class TunnelRefused(TunnelError, DownloadConnectionRefusedError):
    """The proxy answered CONNECT, but opened no tunnel."""
