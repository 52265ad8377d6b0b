"""What a failed download means."""

import sys

from scrapy.exceptions import CannotResolveHostError, DownloadConnectionRefusedError, IgnoreRequest
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from crawler.errors import InputError
from crawler.net.errors import CertificateError
from crawler.reasons import Reason, Refusal

_TWISTED_HANDLER = "scrapy.core.downloader.handlers.http11"


class Interrupted(IgnoreRequest):
    """The fetch was called off: the crawl is stopping, or the lease is in doubt. The URL stays queued."""


class SiteDown(Exception):
    """The request was not sent, since its server has stopped answering."""


def refusal_error(refusal: Refusal) -> Exception:
    """What a spider hears of a request that the picker would not send."""
    if refusal.reason == Reason.UNREACHABLE:
        return SiteDown(refusal.evidence)
    return IgnoreRequest("Forbidden by robots.txt" if refusal.reason == Reason.ROBOTS else " ".join(refusal))


def transient_errors(settings: BaseSettings) -> tuple[type[BaseException], ...]:
    named = settings.getlist("RETRY_EXCEPTIONS")
    if _TWISTED_HANDLER not in sys.modules:
        # It is not in use, so it raises nothing, and it is slow to import.
        named = [each for each in named if not str(each).startswith(_TWISTED_HANDLER)]
    try:
        return tuple(map(load_object, named))
    except (ImportError, NameError, ValueError) as error:
        raise InputError(f"RETRY_EXCEPTIONS: {error}") from None


def is_connection_failure(error: BaseException) -> bool:
    """It says nothing of the URL, and everything of its server."""
    return isinstance(error, CannotResolveHostError | DownloadConnectionRefusedError | CertificateError)


def describe(error: BaseException) -> str:
    name = type(error).__name__
    message = " ".join(str(error).split())[:300]
    if isinstance(error, SiteDown):
        return message
    return f"{name}: {message}" if message else name
