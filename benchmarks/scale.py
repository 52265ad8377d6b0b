"""One worker on many sites, on a huge queue, and for a long time; and two workers against one."""

import argparse
import contextlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from generated_web import free_port, serving
from measuring import NO_DELAYS, Cost, Redis, count_lines, crawler_command, measure, running_redis

Settings = dict[str, object]


def write_seeds(folder: Path, urls: Iterable[str]) -> None:
    with (folder / "seeds.txt").open("w") as seeds:
        seeds.writelines(f"{url}\n" for url in urls)


def crawl(folder: Path, settings: Settings, *words: object) -> tuple[int, Cost]:
    cost = measure(crawler_command(*(words or ("crawl", "web")), "-O", "pages.jsonl", **settings), folder)
    pages = count_lines(folder)
    for feed in folder.glob("pages*.jsonl"):
        feed.unlink()
    return pages, cost


def describe(pages: int, cost: Cost) -> str:
    return (
        f"{pages:,} pages in {cost.wall_seconds:.1f} s ({pages / cost.wall_seconds:.0f} a second), "
        f"{pages / cost.cpu_seconds:.0f} per CPU second, CPU {cost.cpu_seconds / cost.wall_seconds:.0%} busy, "
        f"{cost.peak_mb:.0f} MB"
    )


def breadth(folder: Path, settings: Settings, size: int) -> None:
    """SIZE sites (5,000) of 6 pages, with 200 ms of latency and the default politeness."""
    with serving(size or 5_000, 6, latency_seconds=0.2) as web:
        write_seeds(folder, web.seeds)
        print(describe(*crawl(folder, settings, "crawl", "web", "-a", "seeds=seeds.txt")))


def queue(folder: Path, settings: Settings, size: int) -> None:
    """20,000 pages with a queue of SIZE URLs (10 million), against the same with a small queue."""
    with serving(100, (size or 10_000_000) // 100) as web:
        for name, pages in ("small", 400), ("large", web.pages):
            own = settings | NO_DELAYS | {"CRAWL_NAME": name}
            write_seeds(folder, (web.url(site, page) for site in range(web.sites) for page in range(pages)))
            seeding = measure(crawler_command("seed", "seeds.txt", **own), folder)
            print(f"{pages * web.sites:,} URLs seeded in {seeding.wall_seconds:.0f} s, {seeding.peak_mb:.0f} MB")
            print(
                f"  a run of one page takes {crawl(folder, own | {'CLOSESPIDER_ITEMCOUNT': 1})[1].wall_seconds:.1f} s"
            )
            print(f"  {describe(*crawl(folder, own | {'CLOSESPIDER_ITEMCOUNT': 20_000}))}")


def sites(folder: Path, settings: Settings, size: int) -> None:
    """A queue of SIZE sites (a million) of one URL each. Nothing listens there, so 20,000 of them are given up."""
    port = free_port()
    write_seeds(folder, (f"http://127.{n >> 16 | 64}.{n >> 8 & 255}.{n & 255}:{port}/" for n in range(size or 10**6)))
    seeding = measure(crawler_command("seed", "seeds.txt", **settings), folder)
    print(f"seeded in {seeding.wall_seconds:.0f} s, {seeding.peak_mb:.0f} MB")
    print(
        describe(*crawl(folder, settings | {"RETRY_TIMES": 0, "CLOSESPIDER_ITEMCOUNT": 20_000, "LOG_LEVEL": "ERROR"}))
    )


def soak(folder: Path, settings: Settings, size: int) -> None:
    """SIZE pages (200,000) on 100 sites."""
    with serving(100, (size or 200_000) // 100) as web:
        write_seeds(folder, web.seeds)
        pages, cost = crawl(folder, settings | NO_DELAYS, "crawl", "web", "-a", "seeds=seeds.txt")
    samples = cost.resident_mb
    tenths = [max(samples[len(samples) * n // 10 : len(samples) * (n + 1) // 10]) for n in range(10)]
    print(describe(pages, cost))
    print("MB in each tenth of the run:", *(f"{size:.0f}" for size in tenths))
    archive = sum(path.stat().st_size for path in folder.glob("crawl/web/warc/*"))
    print(f"archive: {archive / pages / 1000:.1f} KB a page")


def state(folder: Path, settings: Settings, size: int) -> None:
    """The bytes stored for each of SIZE fetched pages (4,000), on sites of several sizes."""
    with serving(2, 20) as web:  # so that no size is charged for Redis's scripts and buffers
        write_seeds(folder, web.seeds)
        crawl(folder, settings | NO_DELAYS, "crawl", "web", "-aseeds=seeds.txt")
    for each in 200, 100, 20, 3:
        name = f"sites-of-{each}"
        with serving((size or 4_000) // each, each) as web:
            write_seeds(folder, web.seeds)
            before = stored_bytes(folder, settings, name)
            pages, _ = crawl(folder, settings | NO_DELAYS | {"CRAWL_NAME": name}, "crawl", "web", "-aseeds=seeds.txt")
        print(f"{each} pages a site: {(stored_bytes(folder, settings, name) - before) / pages:,.0f} bytes a page")


def stored_bytes(folder: Path, settings: Settings, name: str) -> int:
    if url := settings.get("REDIS_URL"):
        return int(Redis(str(url)).info("memory")["used_memory"])
    return sum(path.stat().st_size for path in folder.glob(f"crawl/{name}/*") if path.is_file())


def cores(folder: Path, settings: Settings, size: int) -> None:
    """SIZE pages (20,000) by one worker, then by two. The server still needs a little of the CPU."""
    with serving(100, (size or 20_000) // 100, ahead=True) as web:
        write_seeds(folder, web.seeds)
        for count in 1, 2:
            own = settings | NO_DELAYS | {"CRAWL_NAME": f"by-{count}"}
            pages, cost = crawl(folder, own, "workers", "-n", count, "web", "-a", "seeds=seeds.txt")
            print(f"{count}: {describe(pages, cost).rpartition(',')[0]}")


CASES: dict[str, Callable[[Path, Settings, int], None]] = {
    f.__name__: f for f in (breadth, queue, sites, soak, state, cores)
}


@contextlib.contextmanager
def store_settings(store: str, folder: Path) -> Iterator[Settings]:
    if store == "sqlite":
        yield {}
        return
    with running_redis(folder) as server:
        yield {"REDIS_URL": server.url}
        print(f"Redis used {server.cpu_seconds():.1f} CPU seconds")


def main() -> None:
    cases = "\n".join(f"{name:8} {case.__doc__}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=cases, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--store", choices=("sqlite", "redis"), default="sqlite")
    parser.add_argument("--size", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as place, store_settings(options.store, Path(place)) as settings:
        CASES[options.case](Path(place), settings, options.size)


if __name__ == "__main__":
    main()
