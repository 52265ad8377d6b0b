"""A link on its way from one shard to another, as a row of tab-separated values.

The headings are the format's version: a release that changes the columns must change them.
"""

from typing import NamedTuple

from crawler.content.urls import host_of, parse_url
from crawler.frontier.frontier import Frontier
from crawler.frontier.queue.links import check_key, sequence_now
from crawler.model import Details, Kind, Link, shorten
from crawler.policy.order import lone_link_score
from crawler.reasons import Reason

HEADINGS = "url\tdepth\tkind\treferrer\tredirects\n"

_KINDS = {kind.name.lower(): kind for kind in (Kind.PAGE, Kind.SITEMAP, Kind.ASSET, Kind.CHECK)}
_MAX_DEPTH = 65_535


class Passed(NamedTuple):
    """A link that belongs to another shard."""

    url: str
    depth: int
    kind: Kind
    referrer: str
    redirects: tuple[str, ...]

    def row(self) -> str:
        return f"{self.url}\t{self.depth}\t{self.kind.name.lower()}\t{self.referrer}\t{' '.join(self.redirects)}\n"

    @classmethod
    def from_row(cls, row: str) -> "Passed | None":
        """None unless the row is whole and sound."""
        try:
            text, depth, kind, referrer, redirects = row.removesuffix("\n").split("\t")
            chain = tuple(filter(None, map(parse_url, redirects.split())))
            passed = cls(parse_url(text) or "", int(depth), _KINDS[kind], parse_url(referrer) or "", chain)
        except (ValueError, KeyError):
            return None
        return passed if passed.url and row.endswith("\n") and 0 <= passed.depth <= _MAX_DEPTH else None


def admit(frontier: Frontier, passed: Passed) -> None:
    """Queue it as the link that it is. A seed would start a new count of depth, and may name a private address."""
    url, depth, kind, referrer, redirects = passed
    host, links, strategy = host_of(url), frontier.links, frontier.control.strategy
    judged_as = kind if depth else Kind.SITEMAP  # where a seed redirects is not a matter of scope
    refusal = links.refuse(url, host, depth, judged_as, listed=True)
    if kind == Kind.PAGE and (not depth or (refusal and refusal.reason == Reason.OUT_OF_SCOPE)):
        # The sender knows of seeds, or of their redirects, that this shard has not met.
        links.widen_scope(url, redirected=True)
        refusal = links.refuse(url, host, depth, judged_as, listed=True)
    score = lone_link_score(strategy, url, depth, referrer, sequence_now())
    link = Link(0, b"", depth, score=score, gain=score * (strategy.merge == "add" and depth > 0))
    details = Details(shorten(url, host), kind, referrer, int(kind != Kind.PAGE), redirects)
    if kind == Kind.CHECK and refusal is None:
        link.key = check_key(url)
        links.send(url, host, link, details)
    elif refusal := links.judge_and_send(url, host, link, details, refusal):
        frontier.outbox.tallies[f"skipped/{refusal.reason}"] += 1
