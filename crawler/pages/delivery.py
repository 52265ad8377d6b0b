"""Tells a callback, a pipeline or a feed which page it is working for."""

from contextvars import ContextVar

from crawler.content.page import Page
from crawler.frontier.commit.outcome import Report
from crawler.frontier.sites.site import Fetch


class Delivery:
    """One fetch on its way through the spider, the pipelines and the feeds."""

    def __init__(self, fetch: Fetch) -> None:
        self.fetch = fetch
        self.report = Report(fetch.details.kind, fetch.past)
        self.page: Page | None = None  # from when it is read until its item is made
        self.error = ""  # the first exception in the code that it passed
        self.compared_items = 0
        self.is_over = False

    def take_page(self) -> Page | None:
        """Its tree is ten times the page's size, and must not wait in the pipelines with the item."""
        page, self.page = self.page, None
        return page

    def fail(self, why: str) -> None:
        self.error = self.error or why

    def end(self) -> None:
        """A connection or a timer may hold this for long, through the context of the task that made it."""
        self.is_over = True
        self.page = None
        self.report = Report(self.report.kind, self.report.past)


# Set in a visit's own task, and so inherited by the tasks that run its callback and its items' pipelines.
_current: ContextVar[Delivery | None] = ContextVar("delivery", default=None)


def begin_delivery(fetch: Fetch) -> Delivery:
    delivery = Delivery(fetch)
    _current.set(delivery)
    return delivery


def current_delivery() -> Delivery | None:
    """None outside a visit, and in a task or timer that has outlived the visit which started it."""
    delivery = _current.get()
    return None if delivery is None or delivery.is_over else delivery


def comes_from_page() -> bool:
    """Whether the running code was started by a visit, even one that is over."""
    return _current.get() is not None
