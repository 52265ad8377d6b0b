"""The near-duplicate pipeline."""

from typing import Any, Self

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem

from crawler.content.similarity.minhash import similarity, text_signature
from crawler.content.urls import hash_key
from crawler.frontier.frontier import Frontier
from crawler.frontier.sites.failures import Interrupted
from crawler.frontier.sites.ticket import ItemSource, Ticket, item_source
from crawler.store.base import Fingerprint


class NearDuplicatePipeline:
    """Marks or drops an item whose content an earlier one had. The first page seen is the original."""

    def __init__(self, frontier: Frontier) -> None:
        self._frontier, self._config = frontier, frontier.config

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(Frontier.of(crawler))

    async def process_item(self, item: Any) -> Any:
        source = item_source.get()
        if source is None or not source.ticket.site.config.near_duplicate_detection:
            return item
        ticket = source.ticket
        try:
            if ticket.follows_links and isinstance(item, dict) and "duplicate_of" in item:
                original, likeness = await self._judge_page(ticket)
                item["duplicate_of"], item["similarity"] = original, likeness
            else:
                original = await self._judge_other_item(source, item)
        except Interrupted:
            ticket.interrupted = True
            raise DropItem("The page will be fetched again", log_level="DEBUG") from None
        if original and self._config.near_duplicate_action == "drop":
            ticket.facts["dropped"] = True
            raise DropItem(f"A near-duplicate of {original}", log_level="DEBUG")
        return item

    async def _judge_page(self, ticket: Ticket) -> tuple[str | None, float | None]:
        past, site = ticket.past, ticket.site
        if ticket.reindex and ticket.record:
            original, likeness = await self._look_up(Fingerprint(ticket.record.key, ticket.url, ticket.signature))
            past.duplicate_of, past.similarity = original or "", likeness or 0.0
            if ticket.signature:
                self._frontier.inspection.report(site, site.judge.observe_duplicate(ticket.url, original))
        ticket.facts.update(duplicate_of=past.duplicate_of, similarity=past.similarity)
        return past.duplicate_of or None, past.similarity or None

    async def _judge_other_item(self, source: ItemSource, scraped: Any) -> str | None:
        field = self._config.near_duplicate_field
        if not (field and ItemAdapter.is_item(scraped)):
            return None
        item = ItemAdapter(scraped)
        text = item.get(field)
        if not text:
            return None
        source.items += 1
        url = source.ticket.url
        signature = text_signature(" ".join(map(str, text)) if isinstance(text, list | tuple) else str(text))
        original, likeness = await self._look_up(Fingerprint(hash_key(f"{source.items} {url}"), url, signature))
        for name, value in ("duplicate_of", original), ("similarity", likeness):
            if isinstance(item.item, dict) or name in item.field_names():
                item[name] = value
        return original

    async def _look_up(self, page: Fingerprint) -> tuple[str | None, float | None]:
        match = await self._frontier.duplicates.original_of(page)
        if match is None:
            return None, None
        likeness, outbox = round(similarity(match.equal_bytes), 3), self._frontier.outbox
        outbox.tallies["duplicates"] += 1
        outbox.note("duplicates", url=page.url, original=match.url, similarity=likeness)
        return match.url, likeness
