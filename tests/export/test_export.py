"""`scrapy export`, after real crawls."""

import csv
import gzip
import json
import time
import xml.etree.ElementTree as ElementTree

from tests.support.web import Answer, file, moved, page, tree

ALWAYS_DUE = {f"RECRAWL_{name}_INTERVAL": 0.001 for name in ("INITIAL", "MIN", "MAX")}


def test_an_export_has_the_last_item_of_every_page(cli, web):
    zipped = Answer(gzip.compress(page("zipped").encode()), headers={"Content-Encoding": "gzip"})
    latin = file("<title>Café</title><p>=déjà vu".encode("cp1252"), "text/html; charset=windows-1252")
    pages = {f"/{name}": page(name) for name in ("same", "deleted", "failing", "moving", "detour")}
    pages |= {"/zipped": zipped, "/latin": latin, "/notes": file("Plain"), "/old": moved("/same")}
    pages |= {
        "/price": page("price", body="<b>10</b>"),
        "/quiet": page("quiet", head="<meta name=robots content=noindex>"),
    }
    pages |= {"/garbled": Answer(b"\x1f\x8b not gzip", headers={"Content-Encoding": "gzip"}), "/ftp": moved("ftp://a/")}
    outside = web.site({"/": page("outside")})
    site = web.site(pages | {"/": page("home", *pages, "/broken", outside.url(), outside.url("/broken"))})
    (cli.folder / "rules.toml").write_text('[fields]\nprice = "b::text"\n')
    extras = {"include": "links,seo", "extract": "rules.toml"}
    cli.settings |= ALWAYS_DUE | {"RETRY_TIMES": 0, "ALLOWED_NETWORKS": outside.host}
    first = cli.crawl(site.url(), external="check", **extras)
    between = time.time()
    site.pages |= {"/price": page("price", body="<b>12</b>"), "/deleted": None, "/failing": Answer("Oops", 500)}
    site.pages |= {"/moving": moved("/moved", 301), "/moved": page("moving"), "/detour": moved("ftp://example.com/")}
    second = cli.crawl(RECRAWL_UNCHANGED_ITEMS=True, **extras)
    news = {url: item for url, item in second.pages.items() if item["change"] in ("new", "changed", "gone")}
    assert news.keys() == set(map(site.url, ["/price", "/deleted", "/moved"]))

    latest = first.pages | news
    del latest[site.url("/moving")]
    everything = cli.run("export", feed=True, **extras)
    assert everything.pages == latest and len(everything.items) == len(latest)
    assert list(everything.pages[site.url("/price")]) == list(news[site.url("/price")]), "the same columns"
    assert everything.pages[site.url("/price")]["field_changes"] == {"price": {"old": "10", "new": "12"}}
    assert cli.run("export", "--as-of", between, feed=True, **extras).pages == first.pages
    last_seen = max(item["fetched_at"] for item in first.items)
    printed = cli.run("export", "--since", last_seen, "-o", "-", **extras).stdout
    assert {item["url"]: item for item in map(json.loads, printed.splitlines())} == news

    (cli.folder / "out.json").write_text("replaced")
    cli.run("export", "--since", f"{10**20}d", "-O", "out.json", "-O", "out.csv", "-O", "out.data:xml")
    assert {item["url"] for item in json.loads((cli.folder / "out.json").read_text())} == latest.keys()
    assert {url.text for url in ElementTree.parse(cli.folder / "out.data").iter("url")} == latest.keys()
    with open(cli.folder / "out.csv", newline="") as table:
        assert {row["title"]: row["text"] for row in csv.DictReader(table)}["Café"] == "'=déjà vu"


def test_export_and_search_run_beside_a_crawl_and_follow_it_when_it_starts_over(cli, web):
    old, new = web.site(tree(3)), web.site(tree(4))
    cli.crawl(old.url("/0"))
    run = cli.start_crawl(new.url("/0"), fresh="true", continuous="true")
    run.until(lambda: len(run.items) == 4)
    export = cli.run("export", feed=True, deny="/0")
    assert export.pages == run.pages
    assert "-a deny has no effect" in export.stderr
    assert "3 pages from before the crawl was started over" in export.stderr
    hits = json.loads(cli.run("search", "link", "--json").stdout)
    assert [hit["url"] for hit in hits] == [new.url("/0")]
    run.interrupt()
