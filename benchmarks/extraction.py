"""CPU time of each optional field, and what Markdown keeps, over a folder of HTML files.

python -m benchmarks.extraction FOLDER_OF_HTML
"""

import re
import resource
import sys
import tempfile
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

from crawler.content.html.assets import page_assets
from crawler.content.page import Page, read_page
from crawler.extract.extractor import Extractor

RULES = "[fields]\nheading = \"h1\"\nnext = \"//link[@rel='next']/@href\"\nversion = { regex = 'version (\\d\\S*)' }\n"
KEPT = {"h1,h2,h3,h4,h5,h6": r"^[ >]*#+ ", "table": r"^[ >]*\| --- ", "pre": r"^[ >]*(?:[-\d.]+ )?```"}


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def measure(name: str, extractor: Extractor, pages: list[Page]) -> list[dict]:
    began = cpu_seconds()
    results = [extractor.derive(page) for page in pages]
    extractor.close()
    print(f"{name:12}{1000 * (cpu_seconds() - began) / len(pages):6.1f} ms a page")
    return results


def report_kept(pages: list[Page], markdowns: list[str]) -> None:
    trees = [LexborHTMLParser(page.body) for page in pages]
    mains = [tree.css_first("main,[role=main]") or tree.body for tree in trees]
    for selector, pattern in KEPT.items():
        wanted = [len(main.css(selector)) for main in mains]
        found = [len(re.findall(pattern, text, re.MULTILINE)) // (1 + (selector == "pre")) for text in markdowns]
        print(f"Markdown kept {sum(map(min, wanted, found)):,} of {sum(wanted):,} {selector}")


def main(folder: Path) -> None:
    paths = sorted(folder.rglob("*.html"))
    pages = [read_page(f"http://a.test/{p.relative_to(folder)}", lambda _: (), p.read_bytes(), "") for p in paths]
    print(f"{len(pages)} pages of {sum(len(page.body) for page in pages) / len(pages) / 1000:.0f} KB on average")
    for name in ("links", "seo", "structured"):
        measure(name, Extractor([name]), pages)
    with tempfile.NamedTemporaryFile("w") as rules:
        print(RULES, file=rules, flush=True)
        measure("three rules", Extractor((), rules.name), pages)
    began = cpu_seconds()
    for page in pages:
        page_assets(page.document)
    print(f"{'assets':12}{1000 * (cpu_seconds() - began) / len(pages):6.1f} ms a page")
    report_kept(pages, [each["markdown"] for each in measure("markdown", Extractor(["markdown"]), pages)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
