"""One fetch, from the moment it is picked until it is acknowledged."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from scrapy import Request

from crawler.archive.capture import Capture
from crawler.content.changes.snapshot import Snapshot
from crawler.content.page import Reading
from crawler.frontier.state.stored import Past, unpack_past
from crawler.model import Details, Record, lengthen, unpack_details
from crawler.reasons import Refusal

if TYPE_CHECKING:
    from crawler.frontier.queue.links import Target
    from crawler.frontier.sites.site import Site


@dataclass(slots=True, eq=False)
class Ticket:
    url: str
    site: "Site" = field(init=False)
    record: Record | None = None  # None for what the store does not hold: robots.txt, probes, requests in memory
    details: Details = field(default_factory=lambda: Details(""))
    past: Past = field(default_factory=Past)
    request: Request | None = None
    # Set for a fetch that does not wait for the engine: it is resolved when the gate opens.
    turn: asyncio.Future[None] | None = None
    robots_for: str = ""  # the origin, if this fetches its robots.txt

    # At the gate.
    doom: Exception | None = None  # fails with this instead of being sent
    address: str | None = None
    at_gate: bool = False
    announced: bool = False
    download: asyncio.Task[Any] | None = None

    # What came of it.
    fetched_at: float = 0.0
    seconds: float | None = None
    status: int | None = None
    error: str | None = None
    transient: bool = False  # the error may pass
    refusal: Refusal | None = None
    interrupted: bool = False  # nothing is stored, so the URL is simply taken again
    again: Details | None = None  # goes back to the queue, with these details
    capture: Capture | None = None
    reading: Reading | None = None
    snapshot: Snapshot | None = None  # of the reading, if it was taken ahead
    targets: "list[Target]" = field(default_factory=list)
    anchors: list[str] = field(default_factory=list)  # of the targets, if the strategy wants them
    follows_links: bool = False  # the spider leaves links, change detection and duplicates to the frontier
    signature: bytes | None = None
    reindex: bool = False  # its signature, or the lack of one, is news to the near-duplicate index
    changed: bool | None = None  # None unless an earlier version was compared
    new_links: int = 0
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, site: "Site", record: Record) -> "Ticket":
        details = unpack_details(record.details)
        ticket = cls(lengthen(details.location, site.host), record, details)
        ticket.site = site
        if record.history:
            ticket.past = unpack_past(record.history)
        return ticket

    @property
    def depth(self) -> int:
        return self.record.depth if self.record else 0

    @property
    def referrer(self) -> str | None:
        if self.details.referrer or not (self.record and self.record.parent_details):
            return self.details.referrer or None
        return lengthen(unpack_details(self.record.parent_details).location, self.site.host)


@dataclass(slots=True)
class ItemSource:
    """Tells a pipeline which page its item came from."""

    ticket: Ticket
    items: int = 0


# Set in a request's own task, and so inherited by the tasks that run its callback and its items' pipelines.
item_source: ContextVar[ItemSource | None] = ContextVar("item_source", default=None)
