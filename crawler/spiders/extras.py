"""The fields that are made only on request, and the text of PDFs, in a live crawl."""

import asyncio
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

from crawler.content.item import Page
from crawler.content.page import Reading
from crawler.frontier.sites.failures import Interrupted
from crawler.frontier.sites.ticket import Ticket
from crawler.spiders.arguments import WebArguments

if TYPE_CHECKING:
    from crawler.spiders.background import Background

T = TypeVar("T")

_STOP_CHECK_SECONDS = 1.5


class Extras:
    def __init__(self, arguments: WebArguments) -> None:
        self._arguments = arguments
        self.is_stopping: Callable[[], bool] = lambda: False
        self.wanted = bool(arguments.include or arguments.extract)
        rules = self._background.extractor.rules if self.wanted else None
        self._names = rules.names if rules else ()

    @cached_property
    def _background(self) -> "Background":
        """A plain crawl needs none of this until it meets a PDF."""
        from crawler.extract.extractor import Extractor
        from crawler.spiders.background import Background

        return Background(Extractor(self._arguments.include, self._arguments.extract))

    def prepare(self, ticket: Ticket) -> None:
        """A rule that is new to a page needs its body, which a 304 would not bring."""
        past = ticket.past
        if past.content and any(name not in (past.fields or ()) for name in self._names):
            past.etag = past.last_modified = b""

    async def read(self, ticket: Ticket, reading: Reading) -> dict[str, Any] | None:
        """What must be known before the page is compared with its last visit: a PDF's text, and the fields."""
        reading.rendered = bool(ticket.facts.get("rendered"))
        if reading.kind == "pdf":
            await self._run(self._background.extractor.read_pdf, reading)
        if not self._names:
            return None
        if reading.text is None and not reading.problems:
            return dict.fromkeys(self._names)
        fields, before = await self._run(self._background.extractor.fields, reading), ticket.past.fields or {}
        # A rule that could not be run says nothing of a change.
        for name in self._names:
            if reading.text is None or f"field {name}" in reading.problems:
                fields[name] = before.get(name)
        return fields

    def read_earlier_pdf(self, reading: Reading | None) -> None:
        """Blocks."""
        if reading and reading.kind == "pdf":
            self._background.extractor.read_pdf(reading)

    async def describe(self, reading: Reading | None) -> dict[str, Any] | None:
        """The fields of `include` that take work, which is done only for a page that will give an item."""
        if reading and reading.document and self._arguments.include:
            return await self._run(self._background.extractor.included, reading)
        return None

    def complete(self, page: Page, ticket: Ticket, described: dict[str, Any] | None) -> None:
        reading, item = ticket.reading, cast("dict[str, Any]", page)
        item.update(described or self._background.extractor.included(None if reading and reading.document else reading))
        if self._names:
            known = (ticket.facts.get("change") and ticket.past.fields) or {}
            failed, changes = reading.problems if reading else (), ticket.facts.get("field_changes", {})
            page["fields"] = {
                name: None if "pdf" in failed or f"field {name}" in failed else known.get(name) for name in self._names
            }
            page["field_changes"] = {name: changes[name] for name in self._names if name in changes}

    async def _run(self, method: Callable[[Reading], T], reading: Reading) -> T:
        """Raises Interrupted rather than keep a stopping crawl waiting."""
        job = self._background.run(method, reading)
        while not (await asyncio.wait([job], timeout=_STOP_CHECK_SECONDS))[0]:
            if self.is_stopping():
                job.cancel()
                raise Interrupted("the crawl is stopping")
        return job.result()

    def close(self) -> None:
        if "_background" in vars(self):
            self._background.close()
