"""What a failed download means."""

from scrapy.exceptions import CannotResolveHostError, DownloadConnectionRefusedError, IgnoreRequest
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from crawler.net.errors import CertificateError


class Interrupted(IgnoreRequest):
    """The fetch was called off: the crawl is stopping, or the lease is in doubt. The URL stays queued."""


class SiteDown(Exception):
    """The request was not sent, since its server has stopped answering."""


class Unchanged(IgnoreRequest):
    """A revisit found the page as it was, so the spider need not see it."""


def transient_errors(settings: BaseSettings) -> tuple[type[BaseException], ...]:
    return tuple(map(load_object, settings.getlist("RETRY_EXCEPTIONS")))


def is_connection_failure(error: BaseException) -> bool:
    """It says nothing of the URL, and everything of its server."""
    return isinstance(error, CannotResolveHostError | DownloadConnectionRefusedError | CertificateError)


def describe(error: BaseException) -> str:
    name = type(error).__name__
    message = " ".join(str(error).split())[:300]
    return message if isinstance(error, SiteDown) else f"{name}: {message}" if message else name
