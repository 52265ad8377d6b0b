"""Why a page that was fetched could not be rendered."""

from scrapy.exceptions import DownloadFailedError


class RenderError(Exception):
    """The page is at fault: it never finished, crashed its tab or grew too large. Another try would do the same."""


class TabCrashed(RenderError):
    """The page ran out of memory, or its process was killed."""


class BrowserLost(DownloadFailedError):
    """The browser or its driver went away."""


class AskedToWait(DownloadFailedError):
    """The site turned down one of the page's requests as one too many, so the page may be incomplete."""
