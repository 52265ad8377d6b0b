"""Best-first search for pages on a topic."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from crawler.errors import InputError
from crawler.policy.order.strategy import Source, Strategy
from crawler.policy.order.topic import Topic

ANCHOR_WEIGHT = 0.5
URL_WEIGHT = 0.25
# What is left of a page's promise after each off-topic page, so that the crawl crosses a few and then turns back.
DECAY = 0.4
_ORIGIN = re.compile(r"^[^/]*//[^/]*")


class Focused(Strategy):
    """The likeliest to be on the topic, by its anchor text, its URL and the best page that links to it."""

    merge = "max"
    needs_anchors = True
    seed_score = 2.0

    def __init__(self, topic: str | None = None) -> None:
        super().__init__(topic)
        self._topic = Topic(topic or "")
        if not self._topic:
            raise InputError('CRAWL_ORDER=focused needs a topic of one or more words: add -a topic="..."')

    def score_links(self, source: Source, urls: Sequence[str], anchors: Sequence[str]) -> Sequence[float]:
        promise = source.score if 0 < source.score < self.seed_score else 0.0
        inherited = max(self._topic.relevance(source.title, source.text), DECAY * min(promise, 1.0))
        coverage = self._topic.coverage
        return [
            inherited + ANCHOR_WEIGHT * coverage(anchor) + URL_WEIGHT * coverage(unquote(_ORIGIN.sub("", url)))
            for url, anchor in zip(urls, anchors or [""] * len(urls), strict=True)
        ]
