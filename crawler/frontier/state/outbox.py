"""What a worker owes the store, apart from its writes to the sites that it holds."""

from collections import Counter, defaultdict
from typing import Any

import msgspec

from crawler.model import Link, Status
from crawler.store.batch import Batch


class Outbox:
    """Gathers links, tallies and notes for the next batch."""

    def __init__(self) -> None:
        self.links: defaultdict[str, dict[int, Link]] = defaultdict(dict)
        self.link_count = 0
        self.appends: defaultdict[str, list[bytes]] = defaultdict(list)
        self.domain_pages: Counter[str] = Counter()
        self.domain_links: set[tuple[str, str]] = set()
        self.tallies: defaultdict[str, float] = defaultdict(int)
        self._notes: defaultdict[str, list[bytes]] = defaultdict(list)

    def add(self, host: str, link: Link) -> None:
        """Links to one key are merged here as the store would merge them."""
        self.link_count += 1
        links = self.links[host]
        earlier = links.setdefault(link.key, link)
        if earlier is link or earlier.force:
            return
        if link.force or earlier.status >= Status.REFUSED > link.status:
            links[link.key] = link
        elif earlier.status == link.status == Status.QUEUED:
            earlier.depth = min(earlier.depth, link.depth)
            earlier.score = earlier.score + link.gain if link.gain else max(earlier.score, link.score)
            earlier.gain += link.gain
            earlier.modified_at = max(earlier.modified_at, link.modified_at)

    def note(self, name: str, **facts: Any) -> None:
        """Something for an operator to see. The store keeps only the latest of each name."""
        self._notes[name].append(msgspec.json.encode(facts))

    @property
    def has_links(self) -> bool:
        return bool(self.links or self.appends)

    def drain(self, batch: Batch) -> None:
        batch.links = {host: list(links.values()) for host, links in self.links.items()}
        self.link_count = 0
        batch.appends, batch.notes, batch.tallies = dict(self.appends), dict(self._notes), dict(self.tallies)
        batch.domain_pages, batch.domain_links = dict(self.domain_pages), set(self.domain_links)
        for pending in (self.links, self.appends, self._notes, self.tallies, self.domain_pages, self.domain_links):
            pending.clear()
