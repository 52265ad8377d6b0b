import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.errors import InputError
from crawler.policy.order import SCORE_LIMIT, STRATEGIES, Graph, Source, focused, load_strategy, rounds_over_share
from crawler.policy.order.topic import Topic

URL = "http://example.com/page"


def score(strategy, url=URL, anchor="", **source):
    strategy = load_strategy(strategy, "music") if isinstance(strategy, str) else strategy
    return strategy.score_links(Source(URL, **source), [url], [anchor] if strategy.needs_anchors else [])[0]


def graph_of(*pages):
    return Graph.from_pages((key, np.array(links, np.int64)) for key, links in pages)


@pytest.mark.parametrize(
    ("name", "sooner", "later"),
    [
        ("bfs", {"depth": 1, "sequence": 0.9}, {"depth": 2}),
        ("bfs", {"sequence": 0.1}, {"sequence": 0.2}),
        ("dfs", {"sequence": 0.2}, {"sequence": 0.1, "depth": 9}),
        ("largest-site", {"depth": 1}, {"depth": 2}),
        ("opic", {"link_count": 2}, {"link_count": 20}),
        ("opic", {"score": 0.01}, {"score": 0.001}),
        ("pagerank", {"score": 0.01}, {"score": 0.001}),
        ("hits", {"link_count": 50}, {"link_count": 5}),
        ("hits", {"link_count": 5, "url": "http://example.com/category/boats"}, {"link_count": 5}),
        ("focused", {"anchor": "Folk musicians"}, {"anchor": "Fish"}),
        ("focused", {"url": "http://example.com/folk%20music"}, {"url": "http://music.example.com/"}),
        ("focused", {"text": "Music is sound. All music is."}, {"text": "Fish. " * 500 + "Music."}),
        ("focused", {"score": 0.5}, {"score": 0.1}),
        ("focused", {"depth": 1}, {"depth": 2}),
    ],
)
def test_which_link_comes_sooner(name, sooner, later):
    assert score(name, **sooner) > score(name, **later)


@pytest.mark.parametrize("name", sorted(STRATEGIES.keys() - {"lifo"}))
@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 10**7), st.floats(-1e5, 1e5), st.floats(0, 1, exclude_max=True), st.integers(0, 10**5), st.text())
def test_scores_stay_in_range_and_behind_seeds(name, depth, earlier, sequence, links, text):
    found = score(name, depth=depth, score=earlier, sequence=sequence, link_count=links, text=text, anchor=text)
    assert -SCORE_LIMIT < found <= STRATEGIES[name].seed_score < SCORE_LIMIT


def test_focused_takes_the_mean_of_the_linking_pages():
    strategy = load_strategy("focused", "music")
    for _ in range(20):
        score(strategy, f"{URL}/everywhere", text="Fish")
        repeated = score(strategy, f"{URL}/repeated", text="Music")
    once = score(strategy, text="Music")
    assert score(strategy, f"{URL}/everywhere", text="Music") < once < repeated < 3 * once


def test_focused_learns_words_from_titles_and_forgets_old_ones(monkeypatch):
    monkeypatch.setattr(focused, "MAX_REMEMBERED", 5)
    strategy = load_strategy("focused", "music")
    score(strategy, title="The guitar", text="Music")
    assert score(strategy, f"{URL}/1", "Bass guitar") > score(strategy, f"{URL}/2", "The bass") == 0
    for number in range(11):
        score(strategy, title=str(number))
    assert score(strategy, f"{URL}/3", "Bass guitar") == 0


@pytest.mark.parametrize(
    ("topic", "text", "coverage"),
    [
        ("mathematics", "A Mathematician", 1),
        ("religion", "religious_war", 1),
        ("Business_Studies", "a study", 0.5),
        ("history of art", "Artists", 0.5),
        ("art", "an article on parts", 0),
        ("it", "its", 0),
        ("музыка", "Музыка", 1),
        ("音楽", "日本の音楽史", 1),
    ],
)
def test_topic_words(topic, text, coverage):
    assert Topic(topic).coverage(text) == coverage


def test_a_graph_keeps_the_latest_links_once_each():
    big = 2**63 - 1
    graph = graph_of((5, [9]), (big, [5, 7, 7, big]), (5, [7]))
    assert graph.keys.tolist() == [5, 7, big]
    assert graph.indegree().tolist() == [1, 2, 0]
    assert graph.index_of(np.array([big, 6, 5])).tolist() == [2, -1, 0]


def test_pagerank_and_hits_agree_with_linear_algebra():
    links = np.random.default_rng(0).random((30, 30)) < 0.2
    np.fill_diagonal(links, False)
    links[:5] = False
    graph = graph_of(*((page, np.flatnonzero(row)) for page, row in enumerate(links)))
    walk = np.where(links.any(axis=1, keepdims=True), links, 1.0)
    walk /= walk.sum(axis=1, keepdims=True)
    assert graph.pagerank() == pytest.approx(np.linalg.solve(np.eye(30) - 0.85 * walk.T, np.full(30, 0.005)), abs=1e-6)
    left, _, right = np.linalg.svd(links.astype(float))
    for found, wanted in zip(graph.hits(), (left[:, 0], right[0]), strict=True):
        assert found == pytest.approx(wanted / wanted.sum(), abs=1e-6)


@pytest.mark.parametrize("name", ["pagerank", "hits"])
def test_rescoring(name):
    strategy = load_strategy(name)
    assert strategy.rescore(graph_of((1, [3, 4]), (2, [4]))).argmax() == 3
    assert len(strategy.rescore(graph_of())) == 0
    assert np.isfinite(strategy.rescore(graph_of((1, [])))).all()


def test_a_share_grows_with_linking_domains():
    assert [rounds_over_share(pages, 0) for pages in (0, 999, 1000, 5000)] == [0, 0, 1, 5]
    assert rounds_over_share(5000, 10) == 0


def test_a_users_strategy_loads_by_import_path(tmp_path, monkeypatch):
    (tmp_path / "short_first.py").write_text(
        "from crawler.policy.order import Strategy\n"
        "class Short(Strategy):\n    def score_links(self, source, urls, anchors): return [-len(u) for u in urls]"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert score("short_first.Short") == -len(URL)


@pytest.mark.parametrize(
    ("name", "topic", "cause"),
    [
        ("best", None, "bfs, dfs"),
        ("focused", None, "topic"),
        ("focused", " ?", "topic"),
        ("no.such.Order", None, "cannot import"),
        ("crawler.policy.order.Strategy", None, "define score_links"),
    ],
)
def test_bad_strategies_are_refused(name, topic, cause):
    with pytest.raises(InputError, match=cause):
        load_strategy(name, topic)
