"""Shards as real processes, in one folder."""

import itertools
import re
import threading
from collections import Counter

from crawler.frontier.sharding.passing import HEADINGS
from crawler.policy.shards import Shard
from tests.support.web import file, moved, page, tree


def site_of(web, *owners, pages=None):
    """A new site that belongs to `owners[0]` of two shards, and to `owners[1]` of three."""
    taken = {site.host for site in web.sites}
    for host in (f"127.0.9.{n}" for n in itertools.count(1)):
        if host not in taken and all(Shard(1, n).owner("", host) == owner for n, owner in enumerate(owners, 2)):
            return web.site(pages or {}, host)
    raise AssertionError


def sitemap(*urls):
    return file("<urlset>" + "".join(f"<url><loc>{url}</loc></url>" for url in urls) + "</urlset>", "text/xml")


def sent_links(cli):
    rows = [row for path in cli.folder.glob("crawl/*-exchange/to-*/*.tsv") for row in path.read_text().splitlines()[1:]]
    return sorted(row.split("\t")[0] for row in rows)


def test_a_firewall_drops_links_and_redirects_but_reads_its_sitemap_anywhere(cli, web):
    own, moving, other = site_of(web, 1), site_of(web, 1), site_of(web, 2)
    own.pages |= {
        "/robots.txt": file(f"Sitemap: {other.url('/own.xml')}"),
        "/": page("home", other.url("/linked"), "/away"),
        "/away": moved(other.url("/target")),
        "/listed": page("listed"),
    }
    moving.pages["/"] = moved(other.url("/new-home"))
    other.pages |= {"/own.xml": sitemap(own.url("/listed"), other.url("/listed")), "/": page("other")}
    seeds = own.url(), moving.url(), other.url()

    first = cli.crawl(*seeds, shard="1/2")
    assert sorted(own.fetched) == ["/", "/away", "/listed"] and other.fetched == ["/own.xml"]
    assert "4 other_shard" in first.stderr and f"redirects to {other.url('/new-home')}" in first.stderr
    assert [path.name for path in (cli.folder / "crawl").iterdir()] == ["web-shard1"]


def test_crossover_follows_other_links_after_its_own_and_more_slowly(cli, web):
    own, other = site_of(web, 1), site_of(web, 2)
    own.pages |= {f"/{n}": page(n, f"/{min(n + 1, 5)}", other.url("/a")) for n in range(6)} | {"/back": page("back")}
    other.pages |= {"/a": page("a", "/b"), "/b": page("b", own.url("/back"))}
    run = cli.crawl(
        own.url("/0"),
        shard="1/2",
        shard_mode="crossover",
        scope="any",
        DOWNLOAD_DELAY=0.03,
        ALLOWED_NETWORKS="127.0.9.0/24",
    )
    assert other.fetched == ["/a", "/b"] and own.fetched[-1] == "/back" and len(own.fetched) == 7
    assert other.visits[0].began > own.visits[-2].ended
    assert min(own.gaps + other.gaps) >= 0.058
    assert run.pages[other.url("/b")]["depth"] == 2


def test_exchanging_shards_cover_everything_once_and_finish_together(either_cli, web):
    one, two = site_of(web, 1), site_of(web, 2)
    for here, there in (one, two), (two, one):
        here.pages |= {f"/{n}": page((here.host, n), there.url(f"/{n + 1}"), there.url("/0")) for n in range(3)}
        here.pages["/3"] = page(here.host)
    one.pages |= {
        "/robots.txt": file(f"Sitemap: {two.url('/one.xml')}"),
        "/listed": page("l"),
        "/3": moved(two.url("/t")),
    }
    two.pages |= {"/one.xml": sitemap(one.url("/listed")), "/t": page("t")}
    runs = [either_cli.start_crawl(one.url("/0"), two.url("/0"), shard=f"{n}/2", shard_mode="exchange") for n in (1, 2)]
    for run in runs:
        run.wait()
    if sent_links(either_cli):  # one was so late that the other took it for absent
        runs += [either_cli.crawl(shard=f"{n}/2") for n in (1, 2)]

    assert sorted(one.fetched) == ["/0", "/1", "/2", "/3", "/listed"]
    assert sorted(two.fetched) == ["/0", "/1", "/2", "/3", "/one.xml", "/t"]
    pages = [{url: item for run in runs[n::2] for url, item in run.pages.items()} for n in (0, 1)]
    assert all(url.startswith(site.url()) for site, own in zip((one, two), pages, strict=True) for url in own)
    assert (pages[1][two.url("/2")]["depth"], pages[1][two.url("/2")]["referrer"]) == (2, one.url("/1"))
    assert pages[1][two.url("/t")]["redirects"] == [one.url("/3")]


def test_each_link_is_sent_once_across_a_kill(cli, web):
    own, other, go_on = site_of(web, 1), site_of(web, 2), threading.Event()
    own.pages |= {
        "/": page("home", other.url("/a"), other.url("/a?utm_source=x"), "/1"),
        "/1": page("one", "/2"),
        "/2": lambda visit: go_on.wait(60) and page("two", other.url("/a"), other.url("/b")),
    }
    run = cli.start_crawl(own.url(), other.url(), shard="1/2", shard_mode="exchange")
    run.until(lambda: "/2" in own.fetched).kill()
    go_on.set()
    # The stored arguments hold.
    run = cli.crawl(CRAWL_NAME="web-shard1")
    assert sent_links(cli) == [other.url("/a"), other.url("/b")] and not other.visits
    assert re.search(r"Links wait in .* for shard 2", run.stderr)


def test_a_link_that_is_taken_in_is_no_seed_and_a_bad_file_costs_only_itself(cli, web):
    own, private = web.site(tree(3)), web.site(tree(1))
    (inbox := cli.folder / "mail/to-1").mkdir(parents=True)
    rows = [f"{own.url('/1')}\t3\tpage\t\t\n", "nonsense\n", f"{private.url('/0')}\t1\tpage\t\t\n"]
    (inbox / "from-2-1.tsv").write_text(HEADINGS + "".join(rows))
    (inbox / "from-2-2.tsv").write_bytes(b"\0\1\0\0\2" * 20)
    run = cli.crawl(own.url("/2"), shard="1/1", shard_dir="mail")
    assert sorted(own.fetched) == ["/1", "/2"] and not private.visits
    assert "1 damaged row" in run.stderr and [path.name for path in inbox.iterdir()] == ["from-2-2.unread"]


def test_one_site_divided_by_url_keeps_its_rate(cli, web):
    site = web.site(tree(13) | {"/robots.txt": file("User-agent: *\nCrawl-delay: 0.05")})
    runs = [
        cli.start_crawl(site.url("/0"), shard=f"{n}/2", shard_by="url", shard_mode="exchange", USER_AGENT=f"s{n}")
        for n in (1, 2)
    ]
    items = [item for run in runs for item in run.wait().items]
    assert Counter(site.fetched) == Counter(tree(13).keys())
    assert {item["url"]: item["referrer"] for item in items}[site.url("/12")] == site.url("/3")
    for agent in "s1", "s2":
        visits = [visit for visit in site.visits if visit.headers["user-agent"] == agent]
        assert min(b.began - a.ended for a, b in itertools.pairwise(visits)) >= 0.098


def test_by_url_every_shard_finds_its_part_of_the_sitemap(cli, web):
    site = web.site({f"/{n}": page(n) for n in range(12)})
    site.pages["/sitemap.xml"] = sitemap(*(site.url(f"/{n}") for n in range(12)))
    for run in [cli.start_crawl(site.url("/0"), shard=f"{n}/2", shard_by="url") for n in (1, 2)]:
        run.wait()
    assert sorted(site.fetched) == sorted(f"/{n}" for n in range(12))


def test_a_shard_that_is_resumed_among_more_hands_over_what_it_lost(cli, web):
    kept, lost = site_of(web, 1, 1, pages=tree(4)), site_of(web, 1, 3, pages=tree(4))
    seeds = kept.url("/0"), lost.url("/0")
    run = cli.start_crawl(*seeds, shard="1/2", DOWNLOAD_DELAY=0.4)
    run.until(lambda: len(run.items) >= 2).interrupt()
    before = list(lost.fetched)
    run = cli.crawl(*seeds, shard="1/3", shard_mode="exchange")
    assert "It was shard 1/2" in run.stderr
    assert len(kept.fetched) == 4 and lost.fetched == before
    assert set(sent_links(cli)) - {lost.url("/sitemap.xml")} == {lost.url(path) for path in tree(4).keys() - before}
    assert len(before) < 4
