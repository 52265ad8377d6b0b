"""A user's strategy with a fault in it."""

from tests.support.web import tree

FAULTY = """
from crawler.policy.order import Strategy

class Faulty(Strategy):
    needs_graph = True

    def score_links(self, source, urls, anchors):
        return [[], [float("nan")] * len(urls), [1e30] * len(urls)][int(source.url.rpartition("/")[2]) % 4]

    def rescore(self, graph):
        return [1]
"""


def test_a_faulty_strategy_is_reported_once_and_costs_no_page_and_no_fetch(web, cli):
    (cli.folder / "faulty.py").write_text(FAULTY)
    site = web.site(tree(40))
    run = cli.crawl(site.url("/0"), CRAWL_ORDER="faulty.Faulty")
    assert sorted(site.fetched) == sorted(site.pages)
    assert run.stderr.count("faulty.Faulty.score_links() failed") == 1
    assert "never retrieved" not in run.stderr
    refused = cli.run("reorder", "faulty.Faulty", status=1)
    assert "Error: faulty.Faulty could not rescore the queue" in refused.stderr
