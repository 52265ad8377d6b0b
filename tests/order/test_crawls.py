"""What real crawls fetch first, on both stores."""

import json
import sys

import pytest

from tests.support.runs import NO_WAITING
from tests.support.web import page, tree

# One process runs a crawl for each order, side by side, which saves most of the time that starting them would take.
CRAWLS = """
import json, sys
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.utils.project import get_project_settings
from crawler.policy.order import share

share.BASE_SHARE_PAGES, share.PAGES_PER_LINKING_DOMAIN = 30, 10
process = AsyncCrawlerProcess(get_project_settings())
for settings, arguments in json.loads(sys.argv[1]):
    crawler = process.create_crawler("web")
    crawler.settings.setdict(settings, "cmdline")
    process.crawl(crawler, **arguments)
process.start()
"""
VOTERS, STARS = [f"/voter{n}" for n in range(3)], [f"/star{n}" for n in range(4)]


def crawl_all(cli, *crawls):
    name = cli.settings.get("CRAWL_NAME", "web")
    specs = [
        (NO_WAITING | cli.settings | {"CRAWL_NAME": f"{name}{n}"} | settings, arguments)
        for n, (settings, arguments) in enumerate(crawls)
    ]
    run = cli.spawn(sys.executable, "-c", CRAWLS, json.dumps(specs), env={"SCRAPY_SETTINGS_MODULE": "crawler.settings"})
    assert "Traceback" not in run.wait().stderr


def crowd(*links, body=""):
    """A home page with these links among many others."""
    leaves = [f"/{n}" for n in range(12)]
    return {path: page(path) for path in [*leaves, *links]} | {
        "/": page("home", *leaves[:6], *links, *leaves[6:], body=body)
    }


def voters():
    """Three pages with leaves of their own, which all link to the stars."""
    pages = {star: page(star) for star in STARS}
    for voter in VOTERS:
        leaves = [f"{voter}-{n}" for n in range(20)]
        pages |= {voter: page(voter, *leaves[:10], *STARS, *leaves[10:])} | {leaf: page(leaf) for leaf in leaves}
    return pages


def depth(path):
    return sum(int(path[1:]) >= first for first in (1, 4, 13, 40))


@pytest.mark.slow
def test_each_strategy_puts_its_own_pages_first(either_cli, web, own_order):
    popular = {order: web.site(voters()) for order in ("indegree", "opic", "pagerank", "hits")}
    bfs, dfs = web.site(tree(40)), web.site(tree(121))
    focused = web.site(crowd(body='<a href="/x">Violin music</a>'))
    own, boosted = web.site(crowd("/the-longest")), web.site(crowd("/news/a", "/tag/b"))
    crawl_all(
        either_cli,
        *(({"CRAWL_ORDER": order}, {"seeds": list(map(site.url, VOTERS))}) for order, site in popular.items()),
        ({"CRAWL_ORDER": "bfs"}, {"seeds": bfs.url("/0")}),
        ({"CRAWL_ORDER": "dfs"}, {"seeds": dfs.url("/0")}),
        ({}, {"seeds": focused.url(), "topic": "violins"}),
        ({"CRAWL_ORDER": own_order}, {"seeds": own.url()}),
        ({"CRAWL_BOOST": {"/news/": 1, "/tag/": -1}}, {"seeds": boosted.url()}),
    )
    for order, site in popular.items():
        # URLs that the worker already has in hand may go before the last vote is counted.
        assert set(STARS) <= set(site.fetched[:24]) and len(site.fetched) == len(voters()), order
    assert list(map(depth, bfs.fetched)) == sorted(map(depth, tree(40)))
    assert max(map(depth, dfs.fetched[:35])) == 4 and len(dfs.fetched) == 121
    assert focused.fetched[1] == "/x"
    assert own.fetched[1] == "/the-longest"
    assert (boosted.fetched[1], boosted.fetched[-1]) == ("/news/a", "/tag/b")


@pytest.mark.slow
def test_a_link_farm_waits_once_it_has_had_its_share_and_the_largest_site_goes_first(either_cli, web):
    def farm_page(visit):
        host = visit.headers["host"]
        if visit.path == "/":
            return page("farm", *(f"http://s{n}.{host}/{k}" for n in range(10) for k in range(15)))
        return page((host, visit.path)) if visit.path[1:].isdigit() else None

    def fan(size):
        return {f"/{n}": page((size, n)) for n in range(size)}

    # By depth alone, all of the farm would come before most of the honest site.
    farm, honest = web.site(farm_page, "127.0.0.1"), web.site(tree(25))
    small, large = web.site(fan(10)), web.site(fan(60))
    one_at_a_time = {"CONCURRENT_REQUESTS": 1, "ALLOWED_NETWORKS": "127.0.0.1/32"}
    crawl_all(
        either_cli,
        (
            one_at_a_time | {"CRAWL_ORDER": "bfs"},
            {"seeds": [f"http://farm.localhost:{farm.server_port}/", honest.url("/0")]},
        ),
        (
            one_at_a_time | {"CRAWL_ORDER": "largest-site", "ROBOTSTXT_OBEY": False},
            {"seeds": [site.url(path) for site in (small, large) for path in site.pages]},
        ),
    )

    def pages_before(site, moment):
        return sum(visit.began < moment and visit.status == 200 for visit in site.visits)

    assert pages_before(farm, [visit for visit in honest.visits if visit.status == 200][16].began) < 140
    assert pages_before(farm, float("inf")) == 151
    assert pages_before(large, small.visits[-1].began) >= 15
