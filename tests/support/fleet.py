"""Sites for crawls by several workers, and the two things that no fault may cause."""

import threading

from tests.support.web import Answer, page

DELAY = 0.05
POLITE = {"DOWNLOAD_DELAY": DELAY, "FRONTIER_LEASE_SECONDS": 2}


class Chains:
    """Sites whose pages each link to the next until `end` is called, so that a test takes as long as it needs."""

    def __init__(self, web, count):
        self._ended, self._last, self._guard = False, {}, threading.Lock()
        self.sites = [web.site(self._answer) for _ in range(count)]
        self.seeds = [site.url("/0") for site in self.sites]

    def _answer(self, visit):
        if not visit.path[1:].isdigit():
            return None
        host, number = visit.headers["host"], int(visit.path[1:])
        with self._guard:
            last = self._last[host] = max(self._last.get(host, 0), number + (not self._ended))
        return Answer(page(f"{host}-{number}", *[f"/{number + 1}"] * (number < last)), wait=0.01)

    def end(self):
        self._ended = True

    @property
    def visits(self):
        return sum(len(site.visits) for site in self.sites)

    @property
    def urls(self):
        return {f"http://{host}/{number}" for host, last in self._last.items() for number in range(last + 1)}

    def hosts_asked_by(self, agent, since=0.0):
        return {
            site.host
            for site in self.sites
            if any(visit.headers["user-agent"] == agent and visit.began > since for visit in site.visits)
        }

    def check(self, *workers):
        """Every page is in a feed, and no request came early."""
        assert len(self._last) == len(self.sites)
        assert self.urls == {item["url"] for worker in workers for item in worker.items}
        assert min(gap for site in self.sites for gap in site.gaps) >= DELAY - 0.002
