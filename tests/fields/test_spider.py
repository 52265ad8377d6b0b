import socket
import threading
from collections import Counter

import pytest

from tests.render.apps import app
from tests.support.chromium import need_chromium
from tests.support.runs import NO_WAITING
from tests.support.web import Answer, file, moved, page

RULES = """[fields]
email = { css = "a[href^='mailto:']::attr(href)", regex = 'mailto:(.+)' }
price = { css = ".price", hints = "tariff" }
"""


def start(cli, rows, **values):
    if not (cli.folder / "records.csv").exists():
        (cli.folder / "records.csv").write_text("name,url,email,price\n" + "".join(f"{row}\n" for row in rows))
        (cli.folder / "rules.toml").write_text(RULES)
    given = {"records": "records.csv", "extract": "rules.toml", "feed": True} | NO_WAITING | values
    return cli.start("crawl", "fields", **given)


def links(**targets):
    return "".join(f'<a href="/{path}">{words}</a> ' for path, words in targets.items())


def endless(visit):
    number = int(visit.path[1:]) if visit.path[1:].isdigit() else 0
    return None if visit.path == "/robots.txt" else page(number, f"/{number + 1}")


def test_each_record_is_written_once_whatever_becomes_of_its_site(web, cli):
    noise = links(**{f"n{number}": "News" for number in range(30)})
    shop = web.site(
        {
            "/robots.txt": file("User-agent: *\nDisallow: /contact-private"),
            "/": noise + links(**{"contact-private": "Contact"}, a="About us", k="Steel kettle", m="Mug", t="Tariffs"),
            "/a": moved("/a/"),
            "/a/": '<a href="mailto:shop@a.test">Write</a>',
            **{f"/{path}": f'<p class="price">{price}</p>' for path, price in {"k": 24, "m": 5, "t": 99}.items()},
        }
    )
    kettles = web.site({"/": noise + links(m="Mug", k="Steel kettle"), "/k": '<p class="price">24', "/m": "<p>"})
    elsewhere, deep = web.site({"/": '<p class="price">1'}), web.site(endless)
    small = web.site({"/": page("small", "/out", "/404", elsewhere.url()), "/out": moved(elsewhere.url())})
    odd = web.site({"/old": moved(shop.url("/m")), "/loop": moved("/loop")})
    shut = web.site({"/robots.txt": file("User-agent: *\nDisallow: /")})
    with socket.socket() as closed:
        closed.bind(("127.0.2.1", 0))
        rows = [
            f"complete,{elsewhere.url()},x,1",
            *[f"twin,{shop.url()},,"] * 2,
            f"Steel kettle,{kettles.url()},x,",
            f"deep,{deep.url()},,",
            f"small,{small.url()},,",
            *(f"{name},{odd.url('/' + name)},x," for name in ("old", "loop", "missing")),
            f"shut,{shut.url()},,",
            f"dead,http://127.0.2.1:{closed.getsockname()[1]}/,,",
            "nowhere,n/a,,",
        ]
        run = start(cli, rows, budget=5, RETRY_TIMES=0, DEPTH_LIMIT=1).wait()
    assert Counter(item["name"] for item in run.items) == Counter(row.split(",")[0] for row in rows)
    assert len({tuple(item) for item in run.items}) == 1
    items = {item["name"]: item for item in run.items}
    assert items["twin"] == {
        "name": "twin",
        "url": shop.url(),
        "email": "shop@a.test",
        "price": "99",
        "email_source": shop.url("/a/"),
        "price_source": shop.url("/t"),
        "crawl_result": "found",
        "crawl_pages": 3,
        "crawl_error": None,
    }
    assert kettles.fetched == ["/", "/k"]
    assert (items["Steel kettle"]["email"], items["Steel kettle"]["email_source"]) == ("x", None)
    assert (items["old"]["price"], items["complete"]["crawl_result"]) == ("5", "found")
    assert (items["deep"]["crawl_result"], len(deep.fetched)) == ("budget_spent", 5)
    assert (items["small"]["crawl_result"], elsewhere.visits) == ("no_more_links", [])
    errors = {"loop": "302", "missing": "404", "shut": "robots.txt", "dead": "refused", "nowhere": "not a URL"}
    for name, words in errors.items():
        assert items[name]["crawl_result"] == "failed" and words in items[name]["crawl_error"]
    assert shut.fetched == [] and "/contact-private" not in shop.fetched
    assert "Records: 5 found, 1 budget_spent, 1 no_more_links, 5 failed." in run.stderr


@pytest.mark.slow
def test_the_routes_of_a_rendered_site_are_followed(web, cli):
    need_chromium()
    site = web.site(
        {"/": app("show(location.hash ? '<b class=price>4</b>' : '<a href=#/>Home</a><a href=#/p>Go</a>')")}
    )
    [item] = start(cli, [f"app,{site.url()},x,"], RENDER=True).wait().items
    assert (item["price"], item["price_source"], item["crawl_pages"]) == ("4", site.url("/#/p"), 2)


def test_a_stopped_crawl_is_resumed(web, either_cli):
    go_on = threading.Event()

    def pages(visit):
        if visit.path == "/3":
            go_on.wait(60)
        return Answer('<p class="price">7') if visit.path == "/5" else endless(visit)

    sites = [web.site(pages), web.site(pages)]
    rows = [f"quick,{sites[0].url('/5')},x,", "complete,,x,1", *(f"slow,{site.url()},x," for site in sites)]
    first = start(either_cli, rows)
    first.until(lambda: len(first.items) == 2 and all("/3" in site.fetched for site in sites)).interrupt()
    go_on.set()
    second = start(either_cli, rows).wait()
    assert [(item["name"], item["price"], item["crawl_pages"]) for item in second.items] == [("slow", "7", 6)] * 2
    assert sites[1].fetched == ["/", "/1", "/2", "/3", "/3", "/4", "/5"]


@pytest.mark.parametrize("either_cli", ["redis"], indirect=True)
def test_two_workers_share_the_records(web, either_cli):
    together = threading.Event()

    def pages(visit):
        together.wait(60)
        return endless(visit)

    sites = [web.site(pages) for _ in range(4)]
    rows = ["complete,,x,1", *(f"record {number},{sites[number % 4].url()},," for number in range(12))]
    first = start(either_cli, rows, budget=3)
    first.until(lambda: sites[0].visits)
    second = start(either_cli, rows, budget=3, LOG_LEVEL="INFO")
    second.until(lambda: "Crawled 0 pages" in second.stderr)
    together.set()
    assert sorted(item["name"] for run in (first, second) for item in run.wait().items) == sorted(
        row.split(",")[0] for row in rows
    )
    assert [len(site.fetched) for site in sites] == [9] * 4


def test_a_block_loses_no_record(web, cli):
    other = web.site({})
    site = web.site({"/": links(tariff="Tariffs", p="More"), "/p": '<p class="price">3', "/old": moved(other.url())})
    rows = [f"here,{site.url()},x,", f"moved,{site.url('/old')},x,"]
    go_on = threading.Event()
    site.pages["/robots.txt"] = lambda visit: go_on.wait(60) and file("")
    first = start(cli, rows).until(lambda: site.visits)
    cli.run("block", site.url("/tariff"), other.host, CRAWL_NAME="fields")
    first.interrupt()
    go_on.set()
    items = {item["name"]: item for item in start(cli, rows).wait().items}
    assert (items["here"]["price"], items["here"]["crawl_pages"]) == ("3", 2)
    assert "scrapy block" in items["moved"]["crawl_error"]
    assert "/tariff" not in site.fetched and other.visits == []


def test_a_json_feed_is_not_added_to(cli):
    (cli.folder / "out.json").write_text("[]")
    run = start(cli, ["complete,,x,1"], feed=False, FEEDS={"out.json": {"format": "json"}}).wait(2)
    assert "invalid JSON" in run.stderr


def test_a_full_table_is_written_out_and_the_summary_says_where(cli):
    run = start(cli, ["complete,,x,1"]).wait()
    assert len(run.items) == 1 and "Finished after" in run.stderr and f"Feed:     {run.feed}" in run.stderr
