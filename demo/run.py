"""Serves the site beside this file on loopback, crawls it, and shows what came out."""

import json
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    handler = partial(QuietHandler, directory=str(Path(__file__).parent / "site"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        root = f"http://127.0.0.1:{server.server_port}/"
        words = ["crawl", "web", "-a", f"seeds={root}", "-a", "fresh=true", "-O", "demo.jsonl"]
        words += ["-s", "CRAWL_NAME=demo", "-s", "DOWNLOAD_DELAY=0.25"]
        print("$ scrapy", *words, flush=True)
        env = os.environ | {"CRAWLER_REDIS_URL": ""}
        status = subprocess.run([sys.executable, "-m", "crawler", *words], env=env, check=False).returncode
        server.shutdown()
    if status:
        sys.exit(status)
    print()
    for line in Path("demo.jsonl").read_text(encoding="utf-8").splitlines():
        page = json.loads(line)
        remark = f" (a near-duplicate of {page['duplicate_of']})" if page["duplicate_of"] else ""
        print(f"{page['status']}  {page['url']}  {page['title'] or page['error']}{remark}")
    print(f"\nTry: .venv/bin/scrapy explain {root}private/notes.html -s CRAWL_NAME=demo")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
