"""Plain runs, one after another, as cron would start them."""

import itertools
import time

from crawler.content.item import timestamp
from tests.support.stored import captures_of, past_of
from tests.support.web import Answer, file, moved, page, words

ALWAYS_DUE = {f"RECRAWL_{name}_INTERVAL": 0.001 for name in ("INITIAL", "MIN", "MAX")}
LONG_AGO = "Mon, 05 Jan 2015 10:00:00 GMT"


def changes(run):
    return {"/" + item["url"].split("/", 3)[3]: item["change"] for item in run.items}


def conditional(name, validator, value, asked):
    def answer(visit):
        return (
            Answer(status=304) if visit.headers.get(asked) == value else Answer(page(name), headers={validator: value})
        )

    return answer


def test_only_real_changes_give_items(either_cli, web):
    cli, tick = either_cli, itertools.count(2)

    def noisy(visit):
        n = next(tick)
        noise = f"<script>token={n}</script><p>{n} minutes ago</p><p>{n}1 views</p><p>Generated in 0.0{n} s</p>"
        return page("noisy", body=noise)

    pages = {
        "/etag": conditional("etag", "ETag", '"v1"', "if-none-match"),
        "/dated": conditional("dated", "Last-Modified", LONG_AGO, "if-modified-since"),
        "/noisy": noisy,
        "/price": lambda visit: page("price", body=f"<p>The lamp costs {next(tick)}.99 euros</p>"),
        "/notes.txt": file("First draft"),
        **{f"/{name}": page(name) for name in ("same", "list", "deleted", "withdrawn", "failing", "moving")},
    }
    pages["/"] = page("home", *pages, "/broken")
    site = web.site(pages)

    def parts(watched, rest):
        return page("parts", "/w", body=f"<p class=a>{watched}</p><p class=b>{rest}</p>")

    watching = web.site({"/": parts("one", "one"), "/w": parts("red", "red")})
    ignoring = web.site({"/": parts("two", "two"), "/w": parts("blue", "blue")})
    domains = {watching.host: {"RECRAWL_WATCH": ".a"}, ignoring.host: {"RECRAWL_IGNORE": [".b"]}}
    cli.settings |= ALWAYS_DUE | {"DOMAIN_SETTINGS": domains, "RETRY_TIMES": 0, "NEAR_DUPLICATE_DETECTION": False}
    first = cli.crawl(site.url(), watching.url(), ignoring.url())
    assert changes(first) == dict.fromkeys([*pages, "/w"], "new") | {"/broken": None}

    dated = '<meta property="article:published_time" content="2024-03-01T08:00:00Z">'
    pages |= {"/list": page("list", "/story"), "/story": page("story", head=dated), "/notes.txt": file("Final draft")}
    pages |= {"/deleted": None, "/withdrawn": Answer(status=410), "/failing": Answer("Oops", 500)}
    pages |= {"/moving": moved("/moved", 301), "/moved": page("moving")}
    watching.pages |= {"/": parts("one", "other"), "/w": parts("green", "red")}
    ignoring.pages |= {"/": parts("two", "other"), "/w": parts("black", "blue")}
    site.visits.clear()
    second = cli.crawl()
    assert changes(second) == {
        **dict.fromkeys(["/price", "/list", "/notes.txt", "/w"], "changed"),
        **dict.fromkeys(["/story", "/moved"], "new"),
        **dict.fromkeys(["/deleted", "/withdrawn"], "gone"),
    }
    assert {watching.url("/w"), ignoring.url("/w")} <= second.pages.keys()
    assert sorted(site.fetched) == sorted([*pages, "/broken", "/deleted"]), "only a new 404 is asked for twice"
    assert {visit.path for visit in site.visits if visit.status == 304} == {"/etag", "/dated"}
    assert second.pages[site.url("/story")]["published_at"].startswith("2024-03-01")
    diff = second.pages[site.url("/notes.txt")]["diff"]
    assert "First" in diff and "Final" in diff
    diff = second.pages[site.url("/price")]["diff"]
    assert "lamp" in diff and words("price") not in diff
    assert second.pages[site.url("/price")]["id"] == first.pages[site.url("/price")]["id"]
    revisits = {capture.url for capture in captures_of(cli) if capture.same_as and site.host in capture.url}
    assert revisits == set(map(site.url, ["/", "/etag", "/dated", "/noisy", "/same"]))

    pages |= {"/failing": page("failing"), "/withdrawn": page("withdrawn")}
    third = cli.crawl(RECRAWL_UNCHANGED_ITEMS=True)
    news = {path: change for path, change in changes(third).items() if change != "unchanged"}
    assert news == {"/price": "changed", "/withdrawn": "new"}
    assert changes(third)["/failing"] == changes(third)["/etag"] == "unchanged"


def test_sitemaps_and_feeds_bring_visits_forward(either_cli, web):
    cli, lastmods, stories = either_cli, dict.fromkeys(["/edited", "/old", "/future", "/epoch"], "2015-01-05"), ["/a"]

    def urlset(dates):
        entries = "".join(
            f"<url><loc>{site.url(path)}</loc><lastmod>{at}</lastmod></url>" for path, at in dates.items()
        )
        return file(f"<urlset>{entries}</urlset>", "text/xml")

    def feed(visit):
        items = "".join(f"<item><link>{site.url(path)}</link></item>" for path in stories)
        return file(f"<rss><channel>{items}</channel></rss>", "application/rss+xml")

    def stamped(visit):
        return urlset({f"/stamped-{n}": timestamp(time.time()) for n in range(10)})

    # On a host of their own, so that they are due when the pages are not.
    lists = web.site({"/map.xml": lambda visit: urlset(lastmods), "/feed": feed, "/stamped.xml": stamped})
    robots = file("".join(f"Sitemap: {lists.url(path)}\n" for path in lists.pages))
    texts = {}
    site = web.site(lambda visit: robots if visit.path == "/robots.txt" else page(texts.get(visit.path, visit.path)))
    cli.settings |= {"DOMAIN_SETTINGS": {lists.host: ALWAYS_DUE}, "ALLOWED_NETWORKS": lists.host}
    cli.crawl(site.url())
    assert {"/", "/a", *lastmods, "/stamped-9"} <= set(site.fetched)
    assert past_of(cli, site.url("/old")).plan.interval == 86_400

    texts["/edited"] = "edited"
    lastmods |= {"/edited": timestamp(time.time()), "/future": "2999-01-01", "/epoch": "1970-01-01"}
    stories.append("/b")
    site.visits.clear()
    assert changes(cli.crawl()) == {"/edited": "changed", "/b": "new"}
    assert sorted(site.fetched) == ["/b", "/edited"]
    assert past_of(cli, site.url("/edited")).plan.interval == 43_200


def test_a_run_with_nothing_due_says_when_to_come_back(cli, web):
    site = web.site({"/": page("home")})
    cli.crawl(site.url(), RECRAWL_INITIAL_INTERVAL="6h")
    assert "next visit is due in 6 hours" in cli.crawl().stderr
    assert site.fetched == ["/"]


def test_revisits_take_turns_with_discovery_and_the_important_go_first(either_cli, web):
    cli, old = either_cli, [f"/old-{letter}" for letter in "abcdef"]
    pages = {"/": page("home", *old)}
    site = web.site(lambda visit: pages.get(visit.path) or (page(visit.path) if "-" in visit.path else None))
    counts = {"/old-e": 900, "/old-b": 80, "/old-a": 5, "/old-c": 5, "/old-d": 5}
    visits = cli.folder / "visits.csv"
    visits.write_text("url,visits\n" + "".join(f"{site.url(path)},{n}\n" for path, n in counts.items()))
    cli.settings |= ALWAYS_DUE | {"RECRAWL_IMPORTANCE_FILE": visits}
    cli.crawl(site.url())
    site.visits.clear()
    cli.crawl(site.url(), *(site.url(f"/new-{n}") for n in range(40)), DOWNLOAD_DELAY=0.02)
    revisited = [path for path in site.fetched if not path.startswith("/new")]
    assert revisited[:2] == ["/old-e", "/old-b"] and len(revisited) == 7
    assert site.fetched[-1].startswith("/new"), "revisits waited for discovery to end"
