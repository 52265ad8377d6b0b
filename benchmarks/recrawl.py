"""How fresh each recrawl policy keeps a set of pages, for the same number of fetches, on a virtual clock.

    python -m benchmarks.recrawl [HISTORY.json] [--plot FILE.png]

HISTORY.json is {"duration": seconds, "changes": [[seconds at which page 0 changed, ...], ...]}.
Poisson pages are always run. The plot needs matplotlib.
"""

import argparse
import heapq
import json
import time
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crawler.policy.recrawl import History, Intervals, Policy, Visit, load_policy, record

HOUR, DAY = 3600.0, 86_400.0
WORKERS = 4
# `optimal` meets its budget to about 1%, and must not win by spending more than the others.
BUDGET_MARGIN = 0.99


@dataclass
class Workload:
    name: str
    duration: float
    changes: list[list[float]]
    intervals: Intervals


class Result(NamedTuple):
    freshness: float  # the share of time that a copy equals its page, averaged over pages
    revisits: int


class Fixed:
    """Keeps to an interval set for each page beforehand."""

    def __init__(self, intervals: list[float]) -> None:
        self.intervals = intervals

    def plan(self, history: History, visit: Visit) -> float:
        return self.intervals[int(visit.url.rpartition("/")[2])]


def poisson_workload(pages: int, days: float, seed: int, *, drawn: bool = False) -> Workload:
    rng = np.random.default_rng(seed)
    # Evenly spread, even a small sample has the distribution's own mix of rates.
    places = rng.random(pages) if drawn else rng.permutation((np.arange(pages) + 0.5) / pages)
    rates = 0.003 * (5 / 0.003) ** places
    changes = [np.sort(rng.uniform(0, days * DAY, rng.poisson(rate * days))).tolist() for rate in rates]
    return Workload("Poisson pages", days * DAY, changes, Intervals(DAY, HOUR, 30 * DAY))


def recorded_workload(path: Path) -> Workload:
    data = json.loads(path.read_text())
    changes = [sorted(times) for times in data["changes"]]
    return Workload("Recorded changes", data["duration"], changes, Intervals(DAY, DAY, 90 * DAY))


def simulate(workload: Workload, workers: list[Policy]) -> Result:
    """All pages are on one site and are first fetched at time 0. Workers take turns and share totals hourly."""
    histories = [History() for _ in workload.changes]
    due = [(0.0, page, 0.0) for page in range(len(histories))]
    site: dict = {}
    totals: Counter[str] = Counter()
    fresh_seconds, fetches, shared_at = 0.0, 0, 0.0
    while due:
        now, page, last = heapq.heappop(due)
        if now - shared_at >= HOUR and hasattr(workers[0], "take_tallies"):
            shared_at = now
            for worker in workers:
                totals.update(worker.take_tallies())
            for worker in workers:
                worker.use_totals(totals)
        history, changes = histories[page], workload.changes[page]
        seen = bisect_right(changes, now)
        changed = seen > bisect_right(changes, last) if history.visits else None
        visit = Visit(f"http://example.com/{page}", changed, now - last, 0, 1.0, False, workload.intervals, site)
        record(history, visit)
        history.interval = workers[fetches % len(workers)].plan(history, visit)
        fetches += 1
        next_change = changes[seen] if seen < len(changes) else workload.duration
        fresh_seconds += min(next_change, now + history.interval, workload.duration) - now
        if now + history.interval < workload.duration:
            heapq.heappush(due, (now + history.interval, page, now))
    return Result(fresh_seconds / workload.duration / len(histories), fetches - len(histories))


def run_fixed(workload: Workload, revisits: float) -> Result:
    pages = len(workload.changes)
    return simulate(workload, [Fixed([workload.duration / (revisits / pages + 0.5)] * pages)])


def run_known(workload: Workload, revisits: float) -> Result:
    """The best steady intervals for one who knows how many times each page will change."""
    rates = np.array([[len(times) + 0.1] for times in workload.changes]) / workload.duration
    choices = np.geomspace(workload.intervals.minimum, workload.intervals.maximum, 400)
    freshness = -np.expm1(-rates * choices) / (rates * choices)
    low, high = 1e-3, 1e10
    for _ in range(40):
        price = (low * high) ** 0.5
        intervals = choices[(freshness - price / choices).argmax(axis=1)]
        low, high = (price, high) if (workload.duration // intervals).sum() > revisits else (low, price)
    return simulate(workload, [Fixed(intervals.tolist())])


def run_optimal(workload: Workload, revisits: float) -> Result:
    budget = BUDGET_MARGIN * revisits / workload.duration * DAY
    return simulate(workload, [load_policy("optimal", budget) for _ in range(WORKERS)])


def plot(curves: dict[str, dict[str, list[tuple[float, float]]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.6 * len(curves), 3.6), layout="constrained")
    for axes, (name, lines) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        for policy, points in lines.items():
            axes.plot(*zip(*points, strict=True), marker="o", label=policy)
        axes.set(title=name, xlabel="revisits per page per year", ylabel="share of time fresh")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("history", nargs="?", type=Path)
    parser.add_argument("--plot", type=Path, help="also try other budgets, and draw the results")
    parser.add_argument("--pages", type=int, default=1000, help="of the Poisson workload")
    parser.add_argument("--days", type=float, default=1096)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--drawn", action="store_true", help="draw the Poisson rates at random, not evenly spread")
    args = parser.parse_args()
    workloads = [recorded_workload(args.history)] if args.history else []
    curves = {}
    for workload in [*workloads, poisson_workload(args.pages, args.days, args.seed, drawn=args.drawn)]:
        print(f"{workload.name}: {len(workload.changes)} pages, {workload.duration / DAY:.0f} days")
        adaptive = simulate(workload, [load_policy("adaptive")])
        print(f"  adaptive     fresh {adaptive.freshness:.3f}  {adaptive.revisits:>9,} revisits")
        results = {"adaptive": [adaptive], "fixed": [], "optimal": [], "rates known": []}
        for share in (0.5, 0.75, 1, 1.25) if args.plot else (1,):
            for name, run in ("fixed", run_fixed), ("optimal", run_optimal), ("rates known", run_known):
                started = time.process_time()
                result = run(workload, share * adaptive.revisits)
                cost = (time.process_time() - started) / max(result.revisits, 1)
                results[name].append(result)
                print(
                    f"  {name:11}  fresh {result.freshness:.3f}  {result.revisits:>9,} revisits"
                    f" of {share * adaptive.revisits:,.0f} allowed, {cost * 1e6:.0f} µs each"
                )
        page_years = len(workload.changes) * workload.duration / (365 * DAY)
        curves[workload.name] = {
            name: [(result.revisits / page_years, result.freshness) for result in runs]
            for name, runs in results.items()
        }
    if args.plot:
        plot(curves, args.plot)


if __name__ == "__main__":
    main()
