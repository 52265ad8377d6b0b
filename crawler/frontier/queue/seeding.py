"""Seeds into batches, for a worker and for the `seed` command alike."""

from collections.abc import Callable, Iterable

from crawler.config import Config
from crawler.content.urls import host_of, split_credentials
from crawler.frontier.state.control import Control
from crawler.model import PRIORITY_STEP, Details, Link, pack, shorten
from crawler.policy.waste import detectors_of, judge_url
from crawler.store.base import SCOPE_LOG
from crawler.store.batch import Batch


def seed_batch(
    urls: Iterable[str],
    config: Config,
    control: Control,
    *,
    force: bool = False,
    owns: Callable[[str], bool] | None = None,
) -> Batch:
    """Widens `control.scope` to the seeds. `force` queues those already fetched; `owns` picks those to queue."""
    batch = Batch(sites_by_size=control.strategy.sites_by_size)
    roots = []
    for url in urls:
        if "@" in url:
            url = split_credentials(url)[0]
        host = host_of(url)
        roots += control.scope.roots_of(url)
        if owns and not owns(url):
            continue
        verdict = judge_url(url, detectors_of(config.sites.of(host)))
        # The user named this very URL, so no doubtful rule may fold it into another.
        key = verdict.variant[0] if verdict.variant else verdict.key
        details = Details(shorten(url, host), priority=config.boost(url) + force)
        score = control.strategy.seed_score + details.priority * PRIORITY_STEP
        batch.links.setdefault(host, []).append(Link(key, pack(details), score=score, force=force))
    if new := control.scope.add_roots(roots):
        batch.appends[SCOPE_LOG] = [root.encode() for root in new]
        control.version += 1
    return batch
