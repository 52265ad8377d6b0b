"""Failures of a download that Scrapy has no name for."""

from scrapy.exceptions import IgnoreRequest


class CertificateError(Exception):
    """The server's TLS certificate is expired, untrusted or for another name."""


class PrivateAddress(IgnoreRequest):
    """The host is on a network that the crawl may not enter. Nothing was sent to it."""


class TooLarge(Exception):
    """A body exceeds its limit once decompressed."""


class BadEncoding(Exception):
    """A body cannot be decoded as its Content-Encoding says."""
