from pathlib import Path

from tests.render.apps import app, robots
from tests.support.runs import NO_WAITING
from tests.support.web import Answer, file, moved

SPIDER = Path(__file__).with_name("spider.py")


def test_a_scrapy_playwright_spider_runs_unchanged_and_within_the_rules(web, cli):
    site = web.site(
        {
            "/robots.txt": robots("/private"),
            "/app": app("get('/private'); get('/unwanted'); show(await get('/api'))"),
            "/api": Answer("from the api", wait=0.2),
            "/moved": moved("/app?arrived"),
            "/button": "<a href=/clicked>go</a>",
            "/clicked": "<h1>clicked</h1>",
            "/login": app(""),
            "/session": Answer("ok", headers={"Set-Cookie": "user=member"}),
            "/who": lambda visit: f"<p>{visit.headers.get('cookie')} {visit.headers.get('x-role')}</p>",
            "/data.json": file("[1]", "application/json"),
        }
    )
    run = cli.run("runspider", SPIDER, feed=True, site=site.url(""), **NO_WAITING)
    items = {item["case"]: item for item in run.items}
    assert {case: item["text"] for case, item in items.items()} == {
        "plain": "",
        **dict.fromkeys(("/app", "/moved", "/app?routed"), "from the api"),
        "/button": "clicked",
        "/app?title": "App",
        "/app?missing": "TimeoutError",
        "/private": "IgnoreRequest",
        "member": "user=member None",
        "guest": "None guest",
        "/data.json": "[1]",
    }, run.stderr
    assert items["/button"]["url"] == site.url("/clicked")
    assert site.fetched.count("/app") == 1
    assert "/private" not in site.fetched
    assert site.fetched.count("/unwanted") <= 1  # the spider's own route passes it on
    assert "Traceback" not in run.stderr
