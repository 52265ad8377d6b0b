import pytest

OWN_ORDER = """
from crawler.policy.order import Strategy

class LongestFirst(Strategy):
    def score_links(self, source, urls, anchors):
        return [len(url) for url in urls]
"""


@pytest.fixture
def own_order(cli):
    """The import path of a user's strategy, in the folder where commands run."""
    (cli.folder / "my_order.py").write_text(OWN_ORDER)
    return "my_order.LongestFirst"
