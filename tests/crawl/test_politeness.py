"""Politeness as the servers see it. Only lower bounds are checked, which a slow machine cannot break."""

import email.utils
import itertools
import time

from tests.support.web import Answer, file, moved, page, tree

SLACK = 0.005


def most_at_once(visits):
    return max(sum(other.began <= visit.began < other.ended for other in visits) for visit in visits)


def slow(pages, seconds):
    return {path: Answer(html, wait=seconds) for path, html in pages.items()}


def failing_first(answer, times, then):
    left = [answer] * times
    return lambda visit: left.pop() if left else then


def test_every_request_to_a_site_passes_the_same_gate(web, cli):
    plain = web.site(tree(4) | {"/1": moved("/hop"), "/hop": moved("/end"), "/end": page("end")})
    asking = web.site(tree(3) | {"/robots.txt": file("User-agent: *\nCrawl-delay: 0.6")})
    sluggish = web.site(slow(tree(3), 0.25))
    special = web.site(tree(2))
    sender = web.site({"/0": moved(asking.url("/guest"))})
    cli.crawl(
        *(site.url("/0") for site in web.sites),
        DOWNLOAD_DELAY=0.2,
        DOWNLOAD_DELAY_JITTER=0.5,
        POLITENESS_LATENCY_FACTOR=2,
        DOMAIN_SETTINGS={special.host: {"DOWNLOAD_DELAY": 0.7}},
    )
    assert "/end" in plain.fetched and "/guest" in asking.fetched
    for site, least in (plain, 0.2), (sender, 0.2), (asking, 0.6), (special, 0.7):
        assert min(site.gaps) >= least - SLACK
    after_slow = [gap for gap, visit in zip(sluggish.gaps, sluggish.visits, strict=False) if visit.status == 200]
    assert after_slow and min(after_slow) >= 0.5 - SLACK


def test_concurrency_is_one_unless_raised(web, cli):
    wide = {"/": page("wide", *(f"/{n}" for n in range(12)))} | slow({f"/{n}": page(n) for n in range(12)}, 0.15)
    single, triple = web.site(wide), web.site(wide)
    cli.crawl(single.url(), triple.url(), DOMAIN_SETTINGS={triple.host: {"CONCURRENT_REQUESTS_PER_DOMAIN": 3}})
    assert most_at_once(single.visits) == 1
    assert 1 < most_at_once(triple.visits) <= 3


def test_sites_that_share_an_address_share_its_limit(web, cli):
    site = web.site(slow(tree(4), 0.1), address="127.0.0.1")
    cli.crawl(site.url("/0"), f"http://localhost:{site.server_port}/0", CONCURRENT_REQUESTS_PER_ADDRESS=1)
    assert len(site.fetched) == 8
    assert most_at_once(site.visits) == 1


def test_busy_and_failing_sites_are_left_alone_and_lose_nothing(web, cli):
    def by_date():
        later = email.utils.formatdate(time.time() + 3, usegmt=True)
        return Answer(status=503, headers={"Retry-After": later})

    dates = [by_date]
    seconds = web.site(tree(4))
    seconds.pages["/1"] = failing_first(Answer(status=429, headers={"Retry-After": "2"}), 1, page(1))
    dated = web.site(tree(4) | {"/1": lambda visit: dates.pop()() if dates else page(1)})
    failing = web.site({"/0": failing_first(Answer(status=521), 2, page(0))})
    dead = web.site({"/0": Answer(status=500)})
    run = cli.crawl(*(site.url("/0") for site in web.sites), DOMAIN_SETTINGS={dead.host: {"RETRY_TIMES": 1}})

    def pauses(site):
        return [gap for gap, visit in zip(site.gaps, site.visits, strict=False) if visit.status >= 429]

    assert min(pauses(seconds)) >= 2 - SLACK and min(pauses(dated)) >= 1.9
    assert [gap >= least - SLACK for gap, least in zip(pauses(failing), (1, 2), strict=True)] == [True, True]
    assert dead.fetched == ["/0", "/0"]
    assert [item["url"] for item in run.items if item["status"] != 200] == [dead.url("/0")]
    assert len(run.items) == 10


def test_robots_txt_is_followed_as_the_standard_says(web, cli):
    pages = {"/": page("home", "/yes", "/no", "/sneak"), "/yes": page("yes"), "/sneak": moved("/no/way")}
    rules = file("User-agent: *\nDisallow: /\n\nUser-agent: ScrapyCrawler\nDisallow: /no")
    named = web.site(pages | {"/robots.txt": rules})
    other_port = web.site(pages, address=named.host)
    relocated = web.site(pages | {"/robots.txt": moved("/rules"), "/rules": rules})
    forbidden = web.site(pages | {"/robots.txt": Answer("User-agent: *\nDisallow: /", 403)})
    shaky = web.site(pages | {"/robots.txt": failing_first(Answer(status=503), 1, rules)})
    endless_rules = itertools.chain([rules.body.encode()], itertools.repeat(b"\n# more" * 9000))
    endless = web.site(pages | {"/robots.txt": file(endless_rules)})
    cli.crawl(*(site.url() for site in web.sites))
    for site in named, relocated, shaky, endless:
        assert set(site.fetched) - {"/rules"} == {"/", "/yes", "/sneak"}
    for site in other_port, forbidden:
        assert {"/no", "/no/way"} < set(site.fetched)
    assert [visit.path for visit in shaky.visits[:2]] == ["/robots.txt"] * 2


def test_robots_txt_expires(web, cli):
    site = web.site(tree(13) | {"/robots.txt": failing_first(file(""), 1, file("User-agent: *\nDisallow: /12"))})
    cli.crawl(site.url("/0"), ROBOTSTXT_MAX_AGE=0.3, DOWNLOAD_DELAY=0.1)
    assert set(site.fetched) == {f"/{n}" for n in range(12)}


def test_pages_can_ask_not_to_be_followed_or_indexed(web, cli):
    site = web.site(
        {
            "/": page("home", "/meta", "/header", "/secret", body="<a rel=nofollow href=/never>x</a>"),
            "/meta": page("meta", "/never", head="<meta name=robots content=nofollow>"),
            "/header": Answer(page("header", "/never"), headers={"X-Robots-Tag": "scrapycrawler: nofollow"}),
            "/secret": page("secret", "/onward", head="<meta name=robots content=noindex>"),
        }
    )
    secret = cli.crawl(site.url()).pages[site.url("/secret")]
    assert "/never" not in site.fetched and "/onward" in site.fetched
    assert (secret["text"], secret["flags"]) == (None, ["noindex"])


def test_a_run_of_broken_pages_is_not_taken_for_a_dead_site(web, cli):
    broken = {f"/broken/{n}": Answer(status=500) for n in range(5)}
    good = {f"/good/{n}": page(n) for n in range(6)}
    site = web.site({"/": page("home", *broken, *good), **broken, **good})
    assert len(cli.crawl(site.url(), RETRY_TIMES=0).items) == 12
