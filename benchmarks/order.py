"""How much PageRank each ordering strategy gathers early in a simulated crawl, and what it costs.

    python -m benchmarks.order GRAPH.json.gz [--plot FILE.png]

GRAPH is {"names": [...], "links": [[indexes that page 0 links to], ...], "subjects": [[...], ...]}, gzipped or not.
A page's text is made from its subjects and the names of its links. The plot needs matplotlib.
"""

import argparse
import gzip
import json
import random
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean
from urllib.parse import unquote

import numpy as np

from crawler.policy.order import STRATEGIES, Graph, Source, Strategy, load_strategy

REFILL_BELOW = 4
FIRST_RESCORE_PAGES = 10
RESCORE_GROWTH = 1.1
STORE_WRITE_SECONDS = 5e-6
FILLER = "words that say nothing of the subject " * 10


class Web:
    def __init__(self, path: Path) -> None:
        raw = path.read_bytes()
        data = json.loads(gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw)
        self.names = [unquote(name).replace("_", " ") for name in data["names"]]
        self.links = [np.unique(np.array(links, np.int64)) for links in data["links"]]
        self.subjects = data.get("subjects") or [[] for _ in self.names]
        self.rank = Graph.from_pages(enumerate(self.links)).pagerank()

    def text(self, page: int) -> str:
        about = " ".join(self.subjects[page]).replace("_", " ")
        return " ".join([about, FILLER, about, FILLER, *(self.names[link] for link in self.links[page])])


@dataclass
class Crawl:
    pages: list[int] = field(default_factory=list)
    cpu_seconds: float = 0.0  # in the strategy
    writes: int = 0  # of scores to the store


def simulate(web: Web, strategy: Strategy, start: int, limit: int, batch: int) -> Crawl:
    """A worker takes the best `batch` URLs whenever it runs low. Ties go to the URL that was found first."""
    crawl, size = Crawl(), len(web.names)
    scores, depths, found = np.zeros(size), np.zeros(size, int), np.full(size, -1)
    waiting = np.zeros(size, bool)
    scores[start], found[start] = strategy.seed_score, 0
    held, rescore_at = deque([start]), FIRST_RESCORE_PAGES
    while held and len(crawl.pages) < limit:
        page = held.popleft()
        crawl.pages.append(page)
        links, count = web.links[page], len(crawl.pages)
        is_new = found[links] < 0
        offered = links[is_new] if strategy.merge == "first" else links[is_new | waiting[links]]
        urls = [f"http://example.com/{link}" for link in offered]
        anchors = [web.names[link] for link in offered] if strategy.needs_anchors else []
        url, depth, score = f"http://example.com/{page}", int(depths[page]), float(scores[page])
        source = Source(url, depth, score, count / (size + 1), web.text(page), web.names[page], len(links))
        started = time.process_time()
        offers = strategy.score_links(source, urls, anchors)
        crawl.cpu_seconds += time.process_time() - started
        merged = np.maximum(scores[offered], offers) if strategy.merge == "max" else scores[offered] + offers
        scores[offered] = np.where(found[offered] < 0, offers, merged)
        new = links[is_new]
        found[new], depths[new], waiting[new] = count, depth + 1, True
        crawl.writes += len(offered)
        if strategy.needs_graph and count >= rescore_at:
            started = time.process_time()
            graph = Graph.from_pages((fetched, web.links[fetched]) for fetched in crawl.pages)
            rescored = strategy.rescore(graph)
            crawl.cpu_seconds += time.process_time() - started
            is_waiting = waiting[graph.keys]
            scores[graph.keys[is_waiting]] = rescored[is_waiting]
            crawl.writes += int(is_waiting.sum())
            rescore_at = count * RESCORE_GROWTH
        if len(held) < REFILL_BELOW:
            queue = np.flatnonzero(waiting)
            best = queue[np.lexsort((found[queue], -scores[queue]))[:batch]]
            waiting[best] = False
            held.extend(best.tolist())
    return crawl


def gathered(web: Web, crawl: Crawl, limit: int) -> np.ndarray:
    """The PageRank held after each fetch."""
    return np.cumsum(np.pad(web.rank[crawl.pages], (0, limit - len(crawl.pages))))


def plot(curves: dict[str, np.ndarray], best: np.ndarray, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(best, "k:", label="best possible")
    for name, curve in sorted(curves.items(), key=lambda entry: -entry[1].sum()):
        axes.plot(curve, "--" if name == "largest-site" else "-", label=name)
    axes.set(xlabel="pages fetched", ylabel="share of all PageRank gathered", xlim=(0, len(best)), ylim=(0, None))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("graph", type=Path)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--starts", type=int, default=10, help="how many start pages to draw")
    parser.add_argument("--batch", type=int, default=8, help="URLs per refill")
    args = parser.parse_args()
    web = Web(args.graph)
    tenth = max(len(web.names) // 10, 1)
    limit = 3 * tenth if args.plot else tenth
    candidates = [page for page, links in enumerate(web.links) if len(links)]
    starts = random.Random(0).sample(candidates, min(args.starts, len(candidates)))
    best = np.cumsum(np.sort(web.rank)[::-1])[:limit]
    subjects = Counter(subject for subjects in web.subjects for subject in subjects)
    topics = [subject for subject, pages in subjects.most_common() if pages <= tenth // 2]

    print(f"PageRank in the first {tenth} pages, as a share of the best possible, from {len(starts)} start pages")
    print(f"{'strategy':13} mean  worst  CPU µs/page  writes/page  both, µs/page")
    curves = {}
    for name in STRATEGIES:
        topic = topics[0] if topics else web.names[starts[0]]
        crawls = [simulate(web, load_strategy(name, topic), start, tenth, args.batch) for start in starts]
        shares = [gathered(web, crawl, tenth)[-1] / best[tenth - 1] for crawl in crawls]
        cpu = mean(crawl.cpu_seconds / len(crawl.pages) for crawl in crawls)
        writes = mean(crawl.writes / len(crawl.pages) for crawl in crawls)
        both = cpu + writes * STORE_WRITE_SECONDS
        print(f"{name:13} {mean(shares):.2f}  {min(shares):.2f}  {cpu * 1e6:12.0f} {writes:12.1f} {both * 1e6:14.0f}")
        if args.plot:
            crawls = [simulate(web, load_strategy(name, topic), start, limit, args.batch) for start in starts]
            curves[name] = np.mean([gathered(web, crawl, limit) for crawl in crawls], axis=0)

    print(f"\nShare of a subject's pages in the first {tenth}\n{'subject':24} pages  focused  worst   bfs")
    for topic in topics:
        relevant = {page for page, subjects in enumerate(web.subjects) if topic in subjects}
        focused, bfs = [], []
        for start in starts:
            for name, counts in ("focused", focused), ("bfs", bfs):
                crawl = simulate(web, load_strategy(name, topic), start, tenth, args.batch)
                counts.append(len(relevant.intersection(crawl.pages)))
        size = len(relevant)
        print(f"{topic:24} {size:5} {mean(focused) / size:8.2f} {min(focused) / size:6.2f} {mean(bfs) / size:5.2f}")
    if args.plot:
        plot(curves, best, args.plot)


if __name__ == "__main__":
    main()
