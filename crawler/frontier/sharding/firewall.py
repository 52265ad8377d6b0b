"""Keeps a shard to its own part. The other modes build on this one."""

import logging

from crawler.content.urls import host_of, origin_of
from crawler.frontier.frontier import Frontier
from crawler.frontier.queue.robots_fetcher import GUESSED_SITEMAP
from crawler.frontier.sharding.passing import Passed, admit
from crawler.frontier.sites.site import Fetch
from crawler.model import Details, Kind, Link, Status, pack, unpack_details
from crawler.policy.shards import Shard
from crawler.reasons import Reason, Refusal

logger = logging.getLogger(__name__)

_MAX_RECENT = 200_000


class Firewall:
    """Links into other parts are dropped."""

    def __init__(self, frontier: Frontier, shard: Shard) -> None:
        self._frontier, self._shard = frontier, shard
        self._recent: set[int] = set()
        frontier.seeds.owns, frontier.links.divert, frontier.picker.disown = self._owns_seed, self._divert, self._disown
        frontier.gate.rate_divisor = shard.rate_divisor

    async def run(self) -> None:
        """Work that goes on beside the crawl, until it is cancelled."""

    async def close(self) -> list[str]:
        """Called after the last batch was stored. Returns things to tell the user."""
        return []

    def _keeps(self, kind: Kind) -> bool:
        """Whether this shard fetches it, whoever owns it. A sitemap lists pages of all parts, wherever it lies."""
        return kind == Kind.SITEMAP or (kind == Kind.ASSET and self._shard.by == "url")

    def _owns_seed(self, url: str) -> bool:
        if self._shard.owns(url):
            return True
        reads_sitemaps = self._keeps(Kind.SITEMAP) and self._frontier.control.scope.options.mode != "seeds"
        if self._shard.by == "url" and reads_sitemaps:
            # Without this way in, only the seed's owner would ever come to the site.
            admit(self._frontier, Passed(origin_of(url) + GUESSED_SITEMAP, 0, Kind.SITEMAP, "", ()))
        return False

    def _divert(self, url: str, host: str, link: Link) -> bool:
        if (owner := self._shard.owner(url, host)) == self._shard.number:
            return False
        details = unpack_details(link.details)
        if self._keeps(details.kind):
            return False
        if link.key not in self._recent:
            if len(self._recent) >= _MAX_RECENT:
                self._recent.clear()
            self._recent.add(link.key)
            self._pass_on(Passed(url, link.depth, details.kind, details.referrer, details.redirects), link)
            self._refuse(host, link, details, owner)
        return True

    def _refuse(self, host: str, link: Link, details: Details, owner: int) -> None:
        details.reason, details.evidence = self._refusal(owner)
        self._frontier.outbox.add(host, Link(link.key, pack(details), link.depth, link.parent, status=Status.REFUSED))
        self._frontier.outbox.tallies[f"skipped/{Reason.OTHER_SHARD}"] += 1

    def _refusal(self, owner: int) -> Refusal:
        return Refusal(Reason.OTHER_SHARD, f"it belongs to shard {owner}/{self._shard.count}")

    def _disown(self, fetch: Fetch) -> Refusal | None:
        owner, details = self._shard.owner(fetch.url, fetch.site.host), fetch.details
        if owner == self._shard.number or self._keeps(details.kind):
            return None
        assert fetch.record
        passed = Passed(fetch.url, fetch.depth, details.kind, fetch.referrer or "", details.redirects)
        self._pass_on(passed, Link(fetch.record.key, b""))
        return self._refusal(owner)

    def _pass_on(self, passed: Passed, link: Link) -> None:
        if passed.redirects and not passed.depth:
            logger.warning(
                "The seed %s redirects to %s, which belongs to shard %d. Give that URL to every shard as a seed, or "
                "use -a shard_mode=exchange.",
                passed.redirects[0],
                passed.url,
                self._shard.owner(passed.url, host_of(passed.url)),
            )
