"""Orders that depend only on where and when a URL was first found."""

from collections.abc import Sequence

from crawler.policy.order.strategy import SCORE_LIMIT, Source, Strategy

# Keeps a page's links in its own order, as if each were found a few microseconds after the one before.
_NEXT_ON_PAGE = 4e-15


class BreadthFirst(Strategy):
    """The shallowest first, and among those the oldest."""

    def score_links(self, source: Source, urls: Sequence[str], anchors: Sequence[str]) -> Sequence[float]:
        first = -min(source.depth + 1, SCORE_LIMIT - 2) - source.sequence
        return [first - place * _NEXT_ON_PAGE for place in range(len(urls))]


class DepthFirst(Strategy):
    """The newest first."""

    # Seeds stay ahead, or the first one would keep the others waiting for ever.
    seed_score = SCORE_LIMIT / 2

    def score_links(self, source: Source, urls: Sequence[str], anchors: Sequence[str]) -> Sequence[float]:
        return [source.sequence * self.seed_score] * len(urls)


class LastInFirstOut(Strategy):
    """Scrapy's own order: the newest first, and the seeds, in their order, when nothing else waits."""

    def score_links(self, source: Source, urls: Sequence[str], anchors: Sequence[str]) -> Sequence[float]:
        return [1 + source.sequence * (SCORE_LIMIT - 2)] * len(urls)


class LargestSite(BreadthFirst):
    """The site with the most pages waiting, breadth first."""

    sites_by_size = True
