"""Coverage, overlap and links exchanged in each mode, from real crawls. Run: python -m benchmarks.shards [SHARDS]"""

import random
import re
import sys
import tempfile
from pathlib import Path

from tests.support.runs import Cli
from tests.support.web import Site, Web, page

PAGES = 1_200
SITES, SEED_SITES = 80, 8
RANDOM_LINKS, SHARE_TO_OTHER_SITES = 4, 0.2


def build(web: Web, count: int) -> list[Site]:
    """Each site is a tree with random links added. The popularity of sites follows Zipf's law."""
    rng, size = random.Random(0), PAGES // count
    sites = [web.site({}) for _ in range(count)]
    popularity = [1 / rank for rank in range(1, count + 1)]
    for number, site in enumerate(sites):
        for n in range(size):
            links = [site.url(f"/{child}") for child in range(2 * n + 1, min(size, 2 * n + 3))] + [site.url("/0")]
            for _ in range(RANDOM_LINKS):
                [other] = rng.choices(sites, popularity) if rng.random() < SHARE_TO_OTHER_SITES else [site]
                links.append(other.url(f"/{rng.randrange(size)}"))
            site.pages[f"/{n}"] = page((number, n), *links)
    return sites


def crawl(sites: list[Site], shards: int, **arguments: str) -> tuple[list[str], int]:
    """Every fetch that the servers saw, and the number of links that were sent."""
    seeds = [site.url("/0") for site in random.Random(1).sample(sites, min(SEED_SITES, len(sites)))]
    with tempfile.TemporaryDirectory() as folder:
        cli = Cli(Path(folder))
        try:
            values = {"scope": "any", "ALLOWED_NETWORKS": "127.0.0.0/8", **arguments}
            runs = [cli.start_crawl(*seeds, shard=f"{n + 1}/{shards}", **values) for n in range(shards)]
            logs = "".join(run.wait().stderr for run in runs)
        finally:
            cli.close()
    fetches = [site.url(target) for site in sites for target in site.fetched if target in site.pages]
    for site in sites:
        site.visits.clear()
    return fetches, sum(int(count.replace(",", "")) for count in re.findall(r"sent ([\d,]+) link", logs))


def main() -> None:
    shards = int(sys.argv[1]) if len(sys.argv) > 1 else 4
    print("| Divided by | Mode | Coverage | Overlap | Links exchanged per page |\n|---|---|---|---|---|")
    for by, count in ("domain", SITES), ("url", 1):
        web = Web()
        try:
            sites = build(web, count)
            reachable = len(crawl(sites, 1)[0])
            for mode in "firewall", "crossover", "exchange":
                fetches, sent = crawl(sites, shards, shard_by=by, shard_mode=mode)
                pages = len(set(fetches))
                coverage, overlap = f"{pages / reachable:.1%} of {reachable:,}", (len(fetches) - pages) / pages
                print(f"| `{by}` | `{mode}` | {coverage} | {overlap:.2f} | {sent / pages:.2f} |")
        finally:
            web.close()


if __name__ == "__main__":
    main()
