"""Best-first search for pages on a topic."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from crawler.errors import InputError
from crawler.policy.order.strategy import Source, Strategy
from crawler.policy.order.topic import Topic, words_of

ANCHOR_WEIGHT = 0.5
URL_WEIGHT = 0.25
LEARNED_WORD_WEIGHT = 0.3
# What is left of a page's promise after each off-topic page, so that the crawl crosses a few and then turns back.
DECAY = 0.4
# The more links a page has, the less it says about each.
FEW_LINKS, DILUTION = 10, 0.2
DEPTH_PENALTY = 1e-6
MAX_REMEMBERED = 25_000

_ORIGIN = re.compile(r"^[^/]*//[^/]*")


class _Means:
    """Running means for the most recent keys. Each starts from `doubt` zeros, so that one value proves little."""

    def __init__(self, doubt: float) -> None:
        self._start = (0.0, doubt)
        self._recent: dict[int, tuple[float, float]] = {}
        self._older: dict[int, tuple[float, float]] = {}

    def add(self, key: str, value: float) -> float:
        total, count = self._find(key)
        if len(self._recent) >= MAX_REMEMBERED:
            self._older, self._recent = self._recent, {}
        self._recent[hash(key)] = (total + value, count + 1)
        return (total + value) / (count + 1)

    def mean(self, key: str) -> float:
        total, count = self._find(key)
        return total / count

    def _find(self, key: str) -> tuple[float, float]:
        return self._recent.get(hash(key)) or self._older.get(hash(key), self._start)


class Focused(Strategy):
    """The likeliest to be on the topic, by its anchor text, its URL and the mean relevance of the linking pages.

    The means are a worker's own and only sharpen the order: without them a link is scored by its one source.
    """

    merge = "max"
    needs_anchors = True
    seed_score = 10.0

    def __init__(self, topic: str | None = None) -> None:
        super().__init__(topic)
        self._topic = Topic(topic or "")
        if not self._topic:
            raise InputError('The order focused needs a topic of one or more words: add -a topic="..."')
        self._by_link = _Means(doubt=2.0)
        self._by_title_word = _Means(doubt=1.0)

    def score_links(self, source: Source, urls: Sequence[str], anchors: Sequence[str]) -> Sequence[float]:
        relevance = self._topic.relevance(source.title, source.text)
        for word in words_of(source.title):
            self._by_title_word.add(word, relevance)
        promise = min(source.score, 1.0) if 0 < source.score < self.seed_score else 0.0
        inherited = max(relevance / (1 + source.link_count / FEW_LINKS) ** DILUTION, DECAY * promise)
        # Until something on the topic turns up, the crawl is breadth first.
        penalty = DEPTH_PENALTY * source.depth
        return [
            self._by_link.add(url, inherited) + self._score_label(url, anchor) - penalty
            for url, anchor in zip(urls, anchors or [""] * len(urls), strict=True)
        ]

    def _score_label(self, url: str, anchor: str) -> float:
        learned = max(map(self._by_title_word.mean, words_of(anchor)), default=0.0)
        return (
            ANCHOR_WEIGHT * self._topic.coverage(anchor)
            + URL_WEIGHT * self._topic.coverage(unquote(_ORIGIN.sub("", url)))
            + LEARNED_WORD_WEIGHT * learned
        )
