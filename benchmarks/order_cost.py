"""CPU per page of real crawls under each order, on pages of 90 links.

python benchmarks/order_cost.py [--rounds N] [ORDER ...]
"""

import argparse
import tempfile
from pathlib import Path

from generated_web import serving
from measuring import NO_DELAYS, count_lines, crawler_command, measure

SITES, PAGES = 30, 100


def cpu_ms_per_page(order: str, seeds: list[str]) -> float:
    with tempfile.TemporaryDirectory() as name:
        words = ["crawl", "web", "-a", f"seeds={','.join(seeds)}", "-o", "pages.jsonl"]
        words += ["-a", "topic=solar power"] * (order == "focused")
        cost = measure(crawler_command(*words, CRAWL_ORDER=order, **NO_DELAYS), Path(name))
        return 1000 * cost.cpu_seconds / count_lines(Path(name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("orders", nargs="*", default=["bfs", "indegree", "opic", "pagerank", "hits", "focused"])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with serving(SITES, PAGES) as web:
        rounds = [[cpu_ms_per_page(order, web.seeds) for order in args.orders] for _ in range(args.rounds)]
    least = min(costs[0] for costs in rounds)
    print(f"CPU ms per page over {SITES * PAGES:,} pages, start-up included")
    for order, costs in zip(args.orders, zip(*rounds, strict=True), strict=True):
        print(f"{order:10} best {min(costs):.2f}  worst {max(costs):.2f}  {min(costs) / least:.2f} x {args.orders[0]}")


if __name__ == "__main__":
    main()
