"""From the value of CRAWL_ORDER to a strategy."""

from crawler.errors import InputError
from crawler.policy.order.focused import Focused
from crawler.policy.order.guarding import guard
from crawler.policy.order.popularity import Hits, InDegree, Opic, PageRank
from crawler.policy.order.strategy import Strategy
from crawler.policy.order.traversal import BreadthFirst, DepthFirst, LargestSite, LastInFirstOut
from crawler.policy.plugins import find_class

STRATEGIES: dict[str, type[Strategy]] = {
    "bfs": BreadthFirst,
    "dfs": DepthFirst,
    "lifo": LastInFirstOut,
    "indegree": InDegree,
    "opic": Opic,
    "pagerank": PageRank,
    "hits": Hits,
    "largest-site": LargestSite,
    "focused": Focused,
}


def load_strategy(name: str, topic: str | None = None, setting: str = "CRAWL_ORDER") -> Strategy:
    cls = find_class(setting, name, STRATEGIES, "score_links")
    if not issubclass(cls, Strategy) or cls.score_links is Strategy.score_links:
        raise InputError(f"{setting}: {name} must extend crawler.policy.order.Strategy and define score_links()")
    if cls.merge not in ("first", "add", "max"):
        raise InputError(f"{setting}: {name}.merge is {cls.merge!r}; use 'first', 'add' or 'max'")
    if cls.needs_graph and cls.rescore is Strategy.rescore:
        raise InputError(f"{setting}: {name} sets needs_graph, so it must define rescore()")
    if cls in STRATEGIES.values():
        return cls(topic)
    try:
        strategy = cls(topic)
    except TypeError as error:
        raise InputError(f"{setting}: {name}(topic) failed: {error}") from None
    guard(name, strategy)
    return strategy
