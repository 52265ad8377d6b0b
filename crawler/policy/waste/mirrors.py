"""A mirror is a host whose pages are duplicates of another host's at the same paths."""

from collections import Counter

import msgspec

from crawler.content.urls import host_of, target_of
from crawler.policy.waste.verdicts import Note

SAMPLE_PAGES = 12
COPIES_TO_RECOGNISE = 8
_COPIES_TO_REMAIN = 4


class Mirror(msgspec.Struct, array_like=True):
    """Tracks whether a site's recent pages are copies of another host's."""

    of: str | None = None
    sources: list[str] = []  # for each recent page, the host that had it first, or ""

    def observe(self, url: str, original_url: str | None) -> list[Note]:
        host, source = host_of(url), ""
        if original_url and target_of(original_url) == target_of(url) and host_of(original_url) != host:
            source = host_of(original_url)
        if not (source or self.sources):
            return []
        self.sources = [*self.sources[1 - SAMPLE_PAGES :], source]
        counts = Counter(filter(None, self.sources))
        if not counts:
            self.sources = []
        if self.of is None and source and counts[source] >= COPIES_TO_RECOGNISE:
            self.of = source
            return [Note("mirror", host, f"{counts[source]} of its last {len(self.sources)} pages are on {source}")]
        if self.of is not None and counts[self.of] < _COPIES_TO_REMAIN:
            former, self.of = self.of, None
            return [Note("withdrawn", f"{host} as a mirror", f"its pages are no longer those of {former}")]
        return []
