"""Orders that treat each link as a vote."""

import re
from collections.abc import Sequence

import numpy as np

from crawler.policy.order.graph import DAMPING, Graph, Scores
from crawler.policy.order.strategy import TYPICAL_LINKS, Source, Strategy

# The score of one vote, or of an average page. Small, so that a hundred million of them stay within the limit.
UNIT = 0.001
SEED_SCORE = 10_000.0
# What one page can pass on, however it came by its score.
RICHEST = 1000 * UNIT

MAX_HUB_VOTES = 4
LIST_PAGE_VOTES = 5
_LIST_URL = re.compile(
    r"[^/]/(?:archives?|browse|catalog(?:ue)?|categor(?:y|ies)|contents|directory|links|lists?|sitemap|tags?|topics?)"
    r"(?![a-z])|[?&/]page[=/]\d",
    re.IGNORECASE,
)


def _standing(source: Source) -> float:
    """A seed's score is only its place in the queue, and a negative one was given by another strategy."""
    return min(source.score, RICHEST) if 0 < source.score < SEED_SCORE else UNIT


class InDegree(Strategy):
    """The most linked-to so far."""

    merge = "add"
    seed_score = SEED_SCORE

    def score_links(self, source: Source, urls: Sequence[str], anchors: Sequence[str]) -> Sequence[float]:
        return [UNIT] * len(urls)


class Opic(Strategy):
    """The most cash, which each fetched page shares out among its links."""

    merge = "add"
    seed_score = SEED_SCORE

    def score_links(self, source: Source, urls: Sequence[str], anchors: Sequence[str]) -> Sequence[float]:
        # Cash paid to pages already fetched leaves the queue. A fresh UNIT for each page puts it back.
        cash = DAMPING * _standing(source) + UNIT
        return [cash / max(source.link_count, len(urls), 1)] * len(urls)


class PageRank(Strategy):
    """The highest PageRank in the graph seen so far."""

    merge = "add"
    needs_graph = True
    seed_score = SEED_SCORE

    def score_links(self, source: Source, urls: Sequence[str], anchors: Sequence[str]) -> Sequence[float]:
        return [DAMPING * _standing(source) / max(source.link_count, len(urls), 1)] * len(urls)

    def rescore(self, graph: Graph) -> Scores:
        return np.minimum(graph.pagerank() * (len(graph) * UNIT), SEED_SCORE / 2)


class Hits(Strategy):
    """Hubs and list pages, and the authorities that they point to."""

    merge = "add"
    needs_graph = True
    seed_score = SEED_SCORE

    def score_links(self, source: Source, urls: Sequence[str], anchors: Sequence[str]) -> Sequence[float]:
        # Until the next rescoring, the number of a page's links stands in for its hub score.
        vote = UNIT * min(source.link_count / TYPICAL_LINKS, MAX_HUB_VOTES)
        return [vote * LIST_PAGE_VOTES if _LIST_URL.search(url) else vote for url in urls]

    def rescore(self, graph: Graph) -> Scores:
        """A queued page's links are unknown, so it cannot be a hub yet; it ranks by the hubs that point to it."""
        return np.minimum(graph.hits()[1] * (graph.link_count * UNIT), SEED_SCORE / 2)
