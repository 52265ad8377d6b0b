"""What change detection costs on real pages, and whether it sees small edits and overlooks noise.

python -m benchmarks.changes FOLDER_OF_HTML
"""

import argparse
import random
import re
import time
from pathlib import Path
from statistics import median

from crawler.content.changes.snapshot import Snapshot, compare, snapshot
from crawler.content.html.document import parse_html

URL = "http://example.com/"
PARAGRAPH = re.compile(r"<p>([^<&]{20,})")
NOISE = "<div>Generated 2026-01-05 10:00:0{0} in 0.{0} s</div><p>{0} minutes ago · {0}1 views</p><aside>{0}</aside>"


def snapshot_of(html: str) -> Snapshot:
    return snapshot(parse_html(html.encode(), URL))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    rng = random.Random(0)
    parsing, snapshots, edits_seen, noise_seen = [], [], [], []
    for path in sorted(parser.parse_args().folder.rglob("*.html")):
        html = path.read_text("utf-8", "replace")
        started = time.process_time()
        document = parse_html(html.encode(), URL)
        parsed = time.process_time()
        state = snapshot(document).state
        snapshots.append(time.process_time() - parsed)
        parsing.append(parsed - started)
        paragraphs = list(PARAGRAPH.finditer(html))
        for kind in r"\d+", r"[a-z]{3,}":
            if ends := [text.start(1) + word.end() for text in paragraphs for word in re.finditer(kind, text[1])]:
                at = rng.choice(ends)
                edits_seen.append(compare(state, snapshot_of(html[:at] + html[at - 1 :]))[0])
        if paragraphs:
            at = rng.choice(paragraphs).start()
            before, after = (snapshot_of(html[:at] + NOISE.format(value) + html[at:]) for value in (2, 3))
            noise_seen.append(compare(before.state, after)[0])
    if not parsing:
        parser.error("no .html files in that folder")
    print(
        f"{len(parsing)} pages; median ms: parsing {median(parsing) * 1e3:.2f}, snapshot {median(snapshots) * 1e3:.2f}"
    )
    print(f"edits of one word or number seen: {sum(edits_seen)} of {len(edits_seen)}")
    print(f"noise taken for a change: {sum(noise_seen)} of {len(noise_seen)}")


if __name__ == "__main__":
    main()
