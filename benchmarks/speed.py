"""This crawler and others, one after another, on one generated web. Those that are not installed are left out."""

import argparse
import contextlib
import importlib.util
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from generated_web import GeneratedWeb, serving
from measuring import NO_DELAYS, count_lines, crawler_command, measure, running_redis, setting_flags

_CONTENDERS = Path(__file__).resolve().parent / "contenders"
_STOCK = [sys.executable, "-m", "scrapy", "runspider", str(_CONTENDERS / "stock_spider.py"), "-o", "pages.jsonl"]
_STOCK += setting_flags({"LOG_LEVEL": "WARNING", "ROBOTSTXT_OBEY": True, "TELNETCONSOLE_ENABLED": False})
_STOCK += setting_flags({"DOWNLOAD_DELAY": 0, "REMOTE_CONTROL_ENABLED": False})
_SCRAPY_REDIS = {
    "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
    "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
}
_OURS = crawler_command("crawl", "web", "-a", "seeds=seeds.txt", "-o", "pages.jsonl", **NO_DELAYS)
_ON_SCRAPY = ["stock", "addon", "sqlite", "redis", "scrapy-redis"]
_WGET_ERROR_REPLY = 8  # for the missing robots.txt


def commands(web: GeneratedWeb) -> dict[str, list[str] | None]:
    has_redis, has_crawlee = shutil.which("redis-server"), importlib.util.find_spec("crawlee")
    wget = ["wget2", "-q", "--recursive", "--level=0", "--span-hosts", "--input-file=seeds.txt", "-P", "files"]
    return {
        "stock": _STOCK,
        "addon": _STOCK + setting_flags({"ADDONS": '{"crawler.Addon": 0}', "CONCURRENT_REQUESTS": 16, **NO_DELAYS}),
        "sqlite": _OURS,
        "redis": _OURS if has_redis else None,
        "scrapy-redis": _STOCK + setting_flags(_SCRAPY_REDIS) if has_redis else None,
        "crawlee": [sys.executable, str(_CONTENDERS / "with_crawlee.py")] if has_crawlee else None,
        "wget2": wget if shutil.which("wget2") else None,
        "bare": [sys.executable, str(_CONTENDERS / "bare_loop.py"), str(web.pages)],
    }


def run(name: str, command: list[str], web: GeneratedWeb, row: Callable[[float], str]) -> float:
    with tempfile.TemporaryDirectory() as place, contextlib.ExitStack() as stack:
        folder = Path(place)
        (folder / "seeds.txt").write_text("\n".join(web.seeds) + "\n")
        server = stack.enter_context(running_redis(folder)) if "redis" in name else None
        flags = setting_flags({"REDIS_URL": server.url} if server else {})
        cost = measure(command + flags, folder, (0, _WGET_ERROR_REPLY) if name == "wget2" else (0,))
        pages = count_lines(folder) or sum(1 for _ in folder.glob("files/*/articles/*"))
        rate = pages / cost.cpu_seconds
        redis_ms = f"{1000 * server.cpu_seconds() / pages:.2f}" if server else ""
    print(
        f"| {name} | {pages:,} | {row(rate)} | {cost.wall_seconds:.1f} | {cost.peak_mb:.0f} | {redis_ms} |", flush=True
    )
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(commands(GeneratedWeb()))}")
    parser.add_argument("--sites", type=int, default=50)
    parser.add_argument("--pages", type=int, default=100, help="on each site")
    parser.add_argument("--html", type=Path, metavar="FOLDER", help="serve these real pages on each site instead")
    parser.add_argument("--stop-after", type=int, default=0, metavar="PAGES")
    options = parser.parse_args()
    # The others would not stop, or would follow a real page's links out to the web.
    usable = _ON_SCRAPY if options.html or options.stop_after else list(commands(GeneratedWeb()))
    if unknown := set(options.names).difference(usable):
        parser.error(f"{', '.join(unknown)}: choose among {', '.join(usable)}")
    print("| Crawler | Pages | Pages per CPU second | Times the first | Wall seconds | Peak MB | Redis ms a page |")
    print("|---" * 7 + "|")
    rates: list[float] = []
    with serving(options.sites, options.pages, folder=options.html) as web:
        known = commands(web)
        for name in options.names or usable:
            if command := known[name]:
                limit = {"CLOSESPIDER_ITEMCOUNT": options.stop_after} if options.stop_after else {}
                command = command + setting_flags(limit)
                rates.append(run(name, command, web, lambda rate: f"{rate:,.0f} | {rate / [*rates, rate][0]:.2f}"))
            else:
                print(f"| {name} | not installed |")


if __name__ == "__main__":
    main()
