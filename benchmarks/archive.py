"""What `scrapy export` and `scrapy search` cost, on an archive of generated pages.

python -m benchmarks.archive [--pages N]
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scrapy.settings import Settings

from benchmarks.environment import child_environment
from crawler.archive.writer import ArchiveWriter
from crawler.config import Config
from crawler.config.defaults import apply_defaults
from crawler.search import search
from tests.support.archives import visit
from tests.support.pages_of_prose import html, prose

WORDS, LINKS = 600, 40


def generate(folder: Path, pages: int) -> None:
    rng = random.Random(0)
    writer = ArchiveWriter(folder, max_file_bytes=10**9, software="benchmark")
    for n in range(pages):
        links = [f"/page/{int(pages * rng.random() ** 3)}" for _ in range(LINKS)]
        blocks = [prose((n, block), WORDS // 10) for block in range(10)]
        body = html(*blocks, f"every group{n % 100}", links=links, title=prose(n, 5))
        writer.write(visit(f"http://example.com/page/{n}", body, at=n))
    writer.close()


def measure(name: str, pages: int, *argv: str) -> None:
    command = [sys.executable, "-m", "crawler", *argv]
    process = subprocess.Popen(command, env=child_environment(), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    seconds = usage.ru_utime + usage.ru_stime
    rate = f", {pages / seconds:,.0f} pages a second" if pages else ""
    print(f"{name}: {seconds:.1f} CPU seconds{rate}, {usage.ru_maxrss / 1024:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pages", type=int, default=20_000)
    pages = parser.parse_args().pages
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings({"CRAWL_DIR": folder})
        apply_defaults(settings, "web")
        config, where = Config.from_settings(settings), f"-sCRAWL_DIR={folder}"
        generate(config.archive_folder, pages)
        measure("export", pages, "export", where, "-o", "-")
        measure("export with nothing new", pages, "export", where, "-o", "-", "--since", "2999-01-01")
        measure("first search", pages, "search", where, "group7")
        measure("later search", 0, "search", where, "group7")
        print(f"index: {(config.folder / 'search.sqlite').stat().st_size / pages / 1000:.1f} KB a page")
        for words in "group7", "every", "every group7":
            search(config, words)
            started = time.process_time()
            search(config, words)
            print(f"query {words!r}: {(time.process_time() - started) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
