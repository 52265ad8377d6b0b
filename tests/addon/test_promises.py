"""With the add-on, a spider gets every response that it asks for, at the pace that its project chose."""

from collections import Counter
from itertools import pairwise

from tests.support.project import run_spider, start_spider
from tests.support.web import Answer, file, page


def errors(run):
    return {item["url"]: item["error"] for item in run.items if "error" in item}


def proxy_to(web, origin, pages):
    return web.site(lambda visit: pages(visit.path.removeprefix(origin)))


def test_nothing_is_guessed_and_a_refusal_reaches_the_errback_and_the_log(web, cli):
    days = [f"/timetable?day=2030-{month:02}-{day:02}" for month in range(1, 5) for day in range(1, 21)]
    missing, loop = [f"/missing/{n}" for n in range(60)], "/a/b" * 12
    sessions = ["/cart?PHPSESSID=1", "/cart?PHPSESSID=2"]
    home = page("home", *days, *missing, *sessions, loop)
    site = web.site({"/": home, "/timetable": page("the same trains"), "/cart": page("cart")})
    run = run_spider(cli, "listed", urls=site.url())
    assert sorted(site.fetched) == sorted(["/", *days, *missing, sessions[0]])
    assert errors(run) == dict.fromkeys(map(site.url, missing), "HttpError") | {site.url(loop): "IgnoreRequest"}
    assert f"Not sending {site.url(loop)}" in run.stderr and run.stderr.count("Unlike stock Scrapy") == 1
    assert [path for path in site.fetched if path in days][-20:] == days[19::-1]  # last in, first out


def test_a_request_past_the_budget_reaches_its_errback(web, cli):
    site = web.site({"/": page("home", "/a")})
    assert errors(run_spider(cli, "listed", urls=site.url(), DOMAIN_PAGE_BUDGET=1)) == {site.url("/a"): "IgnoreRequest"}


def test_scrapys_contracts_hold(web, cli):
    def answer(visit):
        if visit.path == "/broken" or (visit.path == "/token" and "x-token" not in visit.headers):
            return Answer(status=503)
        return file("User-agent: *\nDisallow: /private")

    site = web.site(answer)
    run = run_spider(cli, "contracts", home=site.url())
    assert run.items == [{"robots": [[True, False], site.url()]}, {"parts": ["a", "b", "token"]}]
    assert Counter(site.fetched) == {"/": 1, "/a": 1, "/b": 1, "/once": 1, "/token": 2, "/poll": 2, "/broken": 2}
    assert f"ERROR: Gave up retrying <GET {site.url('/broken')}> (failed 2 times): 503" in run.stderr


def test_robots_exemptions_priorities_in_memory_and_a_fallback_proxy(web, cli):
    robots = file("User-agent: *\nDisallow: /private\nDisallow: /secret")
    site, closed = web.site(lambda visit: robots if visit.path == "/robots.txt" else page(visit.path)), web.site({})
    closed.go_away()
    proxy = proxy_to(web, closed.url(""), page)
    run = run_spider(
        cli, "varied", urls=site.url(), closed=closed.url(), proxy=proxy.url(""), ALLOWED_NETWORKS=closed.host
    )
    assert errors(run) == {site.url("/private"): "IgnoreRequest"}
    assert {site.url("/secret"), closed.url()} <= run.pages.keys()
    order = [path for path in site.fetched if path[1:].isdigit()]
    assert order.index("/1") < order.index("/3") < order.index("/2")


def test_good_pages_behind_broken_ones_are_reached(web, cli):
    site = web.site(lambda visit: Answer(status=500) if "bad" in visit.path else page(visit.path))
    urls = [site.url(path) for path in ["/first", *(f"/bad/{n}" for n in range(5)), "/last"]]
    run = run_spider(cli, "listed", urls=" ".join(urls), RETRY_TIMES=0)
    assert run.pages.keys() == set(urls) and errors(run).keys() == set(urls[1:-1]) and "Giving up" not in run.stderr


def test_a_named_slot_paces_two_hosts_together(web, cli):
    sites = [web.site(lambda visit: page(visit.path)) for _ in range(2)]
    urls = " ".join(site.url(f"/{n}") for site in sites for n in range(2))
    run_spider(cli, "listed", urls=urls, meta={"download_slot": "api"}, DOWNLOAD_SLOTS={"api": {"delay": 0.3}})
    starts = sorted(visit.began for site in sites for visit in site.visits if visit.path != "/robots.txt")
    assert len(starts) == 4 and starts[-1] - starts[0] > 0.6


def test_autothrottle_sets_the_pace(web, cli):
    site = web.site(lambda visit: Answer(page(visit.path), wait=0.05))
    throttle = {"AUTOTHROTTLE_ENABLED": True, "AUTOTHROTTLE_START_DELAY": 0.4, "AUTOTHROTTLE_TARGET_CONCURRENCY": 0.125}
    run_spider(cli, "listed", urls=" ".join(site.url(f"/{n}") for n in range(3)), **throttle)
    assert min(b.began - a.began for a, b in pairwise(site.visits[1:])) > 0.2 and len(site.fetched) == 3


def test_a_cached_run_needs_no_robots_txt_but_a_miss_does(web, cli):
    site = web.site({"/": page("home", "/a", "/private"), "/a": page("a")})
    site.pages["/robots.txt"] = file("User-agent: *\nDisallow: /private")
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": cli.folder / "cache"}
    first = run_spider(cli, "listed", urls=site.url(), **cache)
    assert [visit.path for visit in site.visits] == ["/robots.txt", "/", "/a"] and len(first.items) == 3
    assert len(run_spider(cli, "listed", urls=site.url("/a"), **cache).items) == 1
    assert len(site.visits) == 3


def test_a_site_that_only_a_requests_proxy_reaches_is_crawled_under_its_robots_txt(web, cli):
    hidden = web.site({})
    hidden.go_away()
    proxy = proxy_to(web, hidden.url(""), lambda path: file("User-agent: *\nDisallow: /private"))
    urls = f"{hidden.url('/private')} {hidden.url('/robots.txt')}"
    run = run_spider(cli, "listed", urls=urls, meta={"proxy": proxy.url("")})
    assert errors(run) == {hidden.url("/private"): "IgnoreRequest"} and len(run.items) == 2


def test_dead_proxies_do_not_count_against_the_site(web, cli):
    behind, *dead = (web.site({}) for _ in range(5))
    for each in dead:
        each.go_away()
    proxies = [each.url("") for each in dead] + [web.site(lambda visit: Answer(status=502)).url("") for _ in range(2)]
    proxies.append(proxy_to(web, behind.url(""), page).url(""))
    rotation = {"PROXIES": ",".join(proxies), "DOWNLOADER_MIDDLEWARES": {"tests.support.project.promises.Rotate": 610}}
    run = run_spider(cli, "listed", urls=behind.url(), RETRY_TIMES=0, **rotation)
    assert run.items == [{"url": behind.url()}] and "Giving up" not in run.stderr


def test_a_proxys_407_is_not_the_sites_robots_txt(web, cli):
    behind, answers = web.site({}), [file("User-agent: *\nDisallow: /private"), Answer(status=407)]
    pages = {"/robots.txt": answers.pop, "/": lambda: page("home", "/private")}
    proxy = proxy_to(web, behind.url(""), lambda path: pages.get(path, lambda: None)())
    run = cli.crawl(behind.url(), DOMAIN_SETTINGS={behind.host: {"PROXY": proxy.url("")}})
    assert list(run.pages) == [behind.url()] and behind.url("/private") not in proxy.fetched


def test_requests_to_a_site_that_is_away_wait_for_the_next_run(web, cli):
    site, dead = web.site(lambda visit: Answer(page(visit.path), wait=0.05)), web.site({})
    dead.go_away()
    urls = [site.url(f"/{n}") for n in range(30)]
    values = {"urls": " ".join([*urls, dead.url()]), "RETRY_TIMES": 0, "SCHEDULER_PERSIST": True}
    first = start_spider(cli, "listed", **values).until(lambda: len(site.fetched) > 2)
    site.go_away()
    failed = errors(first.wait())
    assert failed.pop(dead.url()) == "DownloadConnectionRefusedError" and len(failed) <= 4
    site.come_back()
    assert (first.pages | run_spider(cli, "listed", **values).pages).keys() == {*urls, dead.url()}
