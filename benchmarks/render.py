"""What a rendered page costs, and whether memory levels off. Linux only.

    python benchmarks/render.py [--pages 500] [--sites 4]

Each page is a shell that loads a shared 150 KB script and a stylesheet, fetches its text, draws 40 paragraphs and
20 links, and leaves 2 MB behind in its window. The plain run fetches the same pages, drawn by the server.
"""

import argparse
import contextlib
import os
import random
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from environment import child_environment
from measuring import NO_DELAYS, count_lines, crawler_command

WORDS = ["".join(random.Random(n).choices("aeioubcdfghklmnprstv", k=3 + n % 6)) for n in range(8000)]
SHELL = "<!doctype html><title>App</title><link rel=stylesheet href=/app.css><body><script src=/app.js></script>"
SCRIPT = "".join(f"function part{n}(a, b) {{ return [a, b, {n}].join() }}\n" for n in range(2800)) + (
    "window.kept = new Array(250000).fill(0.5);"
    "fetch('/api' + location.pathname).then(r => r.text()).then(text => { document.body.innerHTML = text })"
)


class App(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    pages_per_site = 0

    def do_GET(self) -> None:
        folder, _, name = self.path.rpartition("/")
        status, kind, body = 200, "text/html", SHELL
        if name in ("app.js", "app.css"):
            kind, body = ("text/javascript", SCRIPT) if name == "app.js" else ("text/css", "p { margin: 1em }")
        elif not name.isdigit():
            status, body = 404, ""
        elif folder != "/app":
            chance = random.Random(self.headers["Host"] + name)
            body = "".join(f"<p>{' '.join(chance.choices(WORDS, k=40))}</p>" for _ in range(40))
            body += "".join(f"<a href={(int(name) + n) % self.pages_per_site}>more</a>" for n in range(1, 21))
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


@dataclass
class Sample:
    pages: int
    wall_seconds: float
    cpu_seconds: float = 0.0
    memory_mb: float = 0.0


@dataclass
class Family:
    """A process and its descendants, the dead ones' CPU time included."""

    root: int
    _ticks: dict[int, int] = field(default_factory=dict)

    def add_to(self, sample: Sample) -> Sample:
        waiting = [self.root]
        while waiting:
            process = Path(f"/proc/{(pid := waiting.pop())}")
            with contextlib.suppress(OSError, IndexError):
                self._ticks[pid] = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13]))
                for children in process.glob("task/*/children"):
                    waiting += map(int, children.read_text().split())
                # Pss counts once the pages that Chromium's processes share.
                sample.memory_mb += int((process / "smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
        sample.cpu_seconds = sum(self._ticks.values()) / os.sysconf("SC_CLK_TCK")
        return sample


def crawl(seeds: list[str], *, render: bool) -> list[Sample]:
    settings = {**NO_DELAYS, "RENDER": render, "LOG_LEVEL": "WARNING"}
    command = crawler_command("crawl", "web", "-a", f"seeds={','.join(seeds)}", "-o", "pages.jsonl", **settings)
    with tempfile.TemporaryDirectory() as folder:
        child, began = subprocess.Popen(command, cwd=folder, env=child_environment()), time.monotonic()
        family, samples = Family(child.pid), []
        while child.poll() is None:
            samples.append(family.add_to(Sample(count_lines(Path(folder)), time.monotonic() - began)))
            time.sleep(0.5 if render else 0.02)
    return samples


def report_cost(name: str, samples: list[Sample]) -> None:
    first, last = next(each for each in samples if each.pages), max(samples, key=lambda each: each.pages)
    pages = last.pages - first.pages
    print(
        f"{name}: {1000 * (last.cpu_seconds - first.cpu_seconds) / pages:.0f} ms of CPU a page, "
        f"{pages / (last.wall_seconds - first.wall_seconds):.1f} pages/s, "
        f"at most {max(each.memory_mb for each in samples):.0f} MB; "
        f"{first.cpu_seconds:.1f} s of CPU before the first item; {last.pages} pages"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=500)
    parser.add_argument("--sites", type=int, default=4)
    options = parser.parse_args()
    App.pages_per_site = options.pages // options.sites
    servers = [ThreadingHTTPServer((f"127.0.1.{n + 1}", 0), App) for n in range(options.sites)]
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    origins = [f"http://{server.server_address[0]}:{server.server_port}" for server in servers]
    report_cost("plain", crawl([f"{origin}/plain/0" for origin in origins], render=False))
    samples = crawl([f"{origin}/app/0" for origin in origins], render=True)
    report_cost("rendered", samples)
    step = options.pages // 5
    for start in range(0, options.pages, step):
        if sizes := [each.memory_mb for each in samples if start < each.pages <= start + step]:
            print(f"pages {start + 1} to {start + step}: at most {max(sizes):.0f} MB")


if __name__ == "__main__":
    main()
