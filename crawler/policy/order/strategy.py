"""What an ordering strategy is told, and what it must answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from crawler.policy.order.graph import Graph, Scores

SCORE_LIMIT = 100_000.0
TYPICAL_LINKS = 40


@dataclass(frozen=True, slots=True)
class Source:
    """The fetched page whose links are being scored."""

    url: str
    depth: int = 0
    score: float = 0.0  # what it had in the queue, perhaps from an earlier strategy
    sequence: float = 0.0  # in [0, 1), grows with time
    text: str = ""
    title: str = ""
    link_count: int = 0  # all its links, including those that are not offered for scoring


class Strategy:
    """Scores links. The highest is fetched first; scores and their sums stay within SCORE_LIMIT of zero."""

    # What a link to a URL that is already queued does: nothing, add to its score, or keep the greater.
    merge: ClassVar[Literal["first", "add", "max"]] = "first"
    needs_anchors: ClassVar[bool] = False
    needs_graph: ClassVar[bool] = False
    # Otherwise a site ranks by its best URL.
    sites_by_size: ClassVar[bool] = False
    seed_score: ClassVar[float] = 0.0

    def __init__(self, topic: str | None = None) -> None:
        self.topic = topic

    def score_links(self, source: Source, urls: Sequence[str], anchors: Sequence[str]) -> Sequence[float]:
        """One score per URL. `anchors` is empty unless `needs_anchors` is set."""
        raise NotImplementedError

    def rescore(self, graph: Graph) -> Scores:
        """One score per node, to replace the queued URLs' scores. Called in a thread if `needs_graph` is set."""
        raise NotImplementedError


def lone_link_score(strategy: Strategy, url: str, depth: int, referrer: str, sequence: float) -> float:
    """For a link whose page is not at hand: it counts as one link on a typical page."""
    if not depth:
        return strategy.seed_score
    source = Source(referrer, depth - 1, sequence=sequence, link_count=TYPICAL_LINKS)
    anchors = [""] if strategy.needs_anchors else []
    return strategy.score_links(source, [url], anchors)[0]
