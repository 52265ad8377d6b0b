"""Failures of a download that Scrapy has no name for."""

from scrapy.exceptions import CannotResolveHostError, DownloadConnectionRefusedError, IgnoreRequest


class CertificateError(Exception):
    """The server's TLS certificate is expired, untrusted or for another name."""


class PrivateAddress(IgnoreRequest):
    """The host is on a network that the crawl may not enter. Nothing was sent to it."""


class TooLarge(Exception):
    """A body exceeds its limit once decompressed."""


class BadEncoding(Exception):
    """A body cannot be decoded as its Content-Encoding says."""


class NoRoute(DownloadConnectionRefusedError):
    """This machine could not even send to the address: it has no route, or no socket to spare."""


class HostUnreachable(DownloadConnectionRefusedError):
    """The packets got no further than some router, which may be ours or the site's."""


class ConnectTimeout(DownloadConnectionRefusedError):
    """Nothing answered the attempt to connect."""


class ProxyUnreachable(DownloadConnectionRefusedError):
    """The proxy could not be connected to, so nothing is known of the site."""


class ResolverFailure(CannotResolveHostError):
    """No DNS server said whether the name exists."""
