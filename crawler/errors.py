"""Errors whose message is written for the user, and is shown without a traceback."""


class CrawlError(Exception):
    """Something that stops a crawl or a command. The message names the cause, on one line."""


class InputError(CrawlError):
    """A setting, an argument or a file of the user's cannot be used."""


class StoreUnavailable(CrawlError):
    """The store cannot be reached or is full. The same call may succeed later."""
