"""The invariants of docs/architecture.md that no test of a feature is named after."""

import json

from crawler.model import unpack_details
from crawler.reasons import Reason
from tests.support.stored import record_of
from tests.support.web import Answer, file, page

# Writes down the most that the worker held at any batch, and what it still holds at the end.
WATCHER = """
import json
from crawler.frontier.queue import link_cache
from crawler.frontier.frontier import Frontier

link_cache.MAX_CACHED = 500

class Watcher:
    @classmethod
    def from_crawler(cls, crawler):
        self = cls()
        self.crawler, self.most = crawler, {}
        return self

    def open_spider(self):
        self.frontier = Frontier.of(self.crawler)
        self.frontier.sync.after_batch.append(self.look)

    def held(self):
        sites = self.frontier.sites.values()
        return {
            "sites": len(sites),
            "urls": sum(len(site.queue.queued) + len(site.queue.due) + len(site.queue.open) for site in sites),
            "fetches": len(self.frontier.fetches),
            "links": sum(map(len, self.frontier.links.cache._targets.values())),
        }

    def look(self, batch):
        self.most = {name: max(count, self.most.get(name, 0)) for name, count in self.held().items()}
        with open("held.json", "w") as file:
            json.dump({"most": self.most, "last": self.held()}, file)
"""


def test_every_url_that_was_not_fetched_has_a_named_reason(web, cli):
    down, unlisted = web.site(lambda visit: Answer(status=500)), web.site({})
    site = web.site({"/robots.txt": file("User-agent: *\nDisallow: /closed"), "/a": page("a", "/deep")})
    reasons = {
        site.url("/closed"): Reason.ROBOTS,
        site.url("/logout"): Reason.DENIED,
        site.url("/cat.jpg"): Reason.MEDIA,
        site.url("".join(f"/{n}" for n in range(60))): Reason.TOO_MANY_SEGMENTS,
        site.url("/" + "long" * 600): Reason.URL_TOO_LONG,
        down.url("/page"): Reason.UNREACHABLE,
        unlisted.url("/page"): Reason.PRIVATE_ADDRESS,
    }
    site.pages["/"] = page("home", "/a", *reasons)
    reasons[site.url("/deep")] = Reason.TOO_DEEP
    run = cli.crawl(site.url(), scope="any", deny="logout", DEPTH_LIMIT=1, RETRY_TIMES=0, ALLOWED_NETWORKS=down.host)

    assert (site.fetched, down.fetched, unlisted.visits) == (["/", "/a"], [], [])
    assert {url: unpack_details(record_of(cli, url).details).reason for url in reasons} == reasons
    assert all(f"1 {reason}" in run.stderr for reason in reasons.values())


def test_memory_is_bounded_by_the_leases_held(web, cli):
    site = web.site(lambda visit: page(visit.path, *(f"/p{len(site.visits)}-{n}" for n in range(200))))
    (cli.folder / "watcher.py").write_text(WATCHER)
    cli.crawl(site.url(), ITEM_PIPELINES={"watcher.Watcher": 1}, CLOSESPIDER_ITEMCOUNT=60, LOW_YIELD_DETECTION=False)

    held = json.loads((cli.folder / "held.json").read_text())
    assert len(site.fetched) >= 60  # and so 12,000 URLs are known
    assert held["most"]["sites"] == 1 and 0 < held["most"]["urls"] < 100 and 0 < held["most"]["links"] < 1_000
    assert (held["last"]["sites"], held["last"]["urls"], held["last"]["fetches"]) == (0, 0, 0)
