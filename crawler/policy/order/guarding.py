"""A fault in a user's own strategy may cost the order, but never a page."""

import logging
from collections.abc import Sequence

import numpy as np

from crawler.errors import CrawlError
from crawler.policy.order.graph import Graph, Scores
from crawler.policy.order.strategy import SCORE_LIMIT, Source, Strategy

logger = logging.getLogger(__name__)


class _Guard:
    """Wraps a user's strategy, to check its scores and catch its exceptions."""

    def __init__(self, name: str, strategy: Strategy) -> None:
        self._name, self._score_links, self._rescore = name, strategy.score_links, strategy.rescore
        self._reported: set[str] = set()

    def score_links(self, source: Source, urls: Sequence[str], anchors: Sequence[str]) -> Sequence[float]:
        try:
            scores: list[float] = _checked(self._score_links(source, urls, anchors), len(urls)).tolist()
        except Exception:
            self._report("score_links", f"failed on {source.url}. The links of such pages score 0")
            return [0.0] * len(urls)
        return scores

    def rescore(self, graph: Graph) -> Scores:
        try:
            return _checked(self._rescore(graph), len(graph))
        except Exception:
            self._report("rescore", "failed. The queue keeps its scores")
            raise CrawlError(f"{self._name} could not rescore the queue") from None

    def _report(self, method: str, problem: str) -> None:
        if method not in self._reported:
            self._reported.add(method)
            logger.exception("%s.%s() %s. This is said once.", self._name, method, problem)


def guard(name: str, strategy: Strategy) -> None:
    guarded = _Guard(name, strategy)
    vars(strategy).update(score_links=guarded.score_links, rescore=guarded.rescore)


def _checked(given: Sequence[float] | Scores, count: int) -> Scores:
    scores = np.fromiter(given, np.float64)
    if len(scores) != count or np.isnan(scores).any():
        raise ValueError(f"expected {count} numbers, but got {len(scores)}, of which {np.isnan(scores).sum()} are NaN")
    return scores.clip(-SCORE_LIMIT, SCORE_LIMIT)
