"""Tells which crawls in an archive were started over, since their captures stay in it."""

from collections.abc import Sequence

from crawler.archive.capture import Capture

# In one folder: by the crawl's ID, the times of its first and last captures.
Spans = dict[str, tuple[float, float]]


def extend_span(spans: Spans, capture: Capture) -> None:
    widen_span(spans, capture.facts.get("crawl", ""), capture.fetched_at)


def widen_span(spans: Spans, crawl: str, moment: float) -> None:
    first, last = spans.get(crawl, (moment, moment))
    spans[crawl] = min(first, moment), max(last, moment)


def ended_crawls(folders: Sequence[Spans]) -> set[str]:
    """A crawl has ended if, in a folder that it used, another began after its last capture anywhere."""
    last_seen: dict[str, float] = {}
    for spans in folders:
        for crawl, (_, last) in spans.items():
            last_seen[crawl] = max(last, last_seen.get(crawl, last))
    newest_starts = [(spans, max(first for first, _ in spans.values())) for spans in folders if spans]
    return {crawl for spans, start in newest_starts for crawl in spans if last_seen[crawl] < start}
