"""The dashboard and the report, over HTTP and in real Chromium."""

import re
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.support.chromium import need_chromium
from tests.support.web import file, page

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def site(web):
    missing = [f"/missing-{n}" for n in range(12)]
    title = MARKUP.replace("<", "&lt;")
    return web.site(
        {
            "/robots.txt": file("User-agent: *\nDisallow: /<b>"),
            "/": page("home", "/a", "/copy", "/odd", *missing, "/<b>bold", "/it's?a=1&b=2"),
            "/a": page("a"),
            "/copy": page("a"),
            "/odd": f"<title>{title}</title><p>A lighthouse {title} stands here.",
        }
    )


def start_dashboard(cli):
    run = cli.start("dashboard", "--port", "0")
    return run, int(re.search(r":(\d+)/", run.until(lambda: "Ctrl-C" in run.stdout).stdout)[1])


def ask(port, target, method="GET", **headers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, target, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def test_the_server_only_reads_and_only_for_this_machine(site, either_cli, operator):
    either_cli.crawl(site.url())
    run, port = start_dashboard(either_cli)
    status, body, headers = ask(port, "/")
    assert status == 200 and "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"] and site.host in body
    assert ask(port, "/", Host="localhost:9000")[0] == 200
    assert [ask(port, "/", Host=name)[0] for name in ("other.example", "localhost.example", "")] == [403] * 3
    assert ask(port, "/", "POST")[0] == 501
    targets = {"/../pages.py": 404, "/base.html": 404, "/explain?url=%ff": 400, "/?span=x": 200, "/search": 200}
    targets |= dict.fromkeys(("/sites", "/findings", "/broken", "/duplicates", "/?span=day", "/?span=month"), 200)
    assert {target: ask(port, target)[0] for target in targets} == targets

    metrics = dict(line.rsplit(" ", 1) for line in ask(port, "/metrics")[1].splitlines() if line[0] != "#")
    crawl = f'crawl="{either_cli.settings.get("CRAWL_NAME", "web")}"'
    assert metrics[f"crawler_pages_total{{{crawl}}}"] == "4"
    assert metrics[f'crawler_urls{{{crawl},state="failed"}}'] == "13"
    assert metrics[f'crawler_skips_total{{{crawl},reason="robots"}}'] == "1"

    assert "Cannot listen" in operator("dashboard", "--port", str(port), status=1)
    operator("reset", "--yes")
    assert ask(port, "/")[0] == ask(port, "/metrics")[0] == 503
    assert run.interrupt().stderr == ""


def test_in_a_browser(site, cli, operator):
    from playwright.sync_api import expect, sync_playwright

    chromium = need_chromium()
    cli.crawl(site.url())
    site.pages["/missing-0"] = page("mended")
    operator("seed", "--force", site.url("/missing-0"))
    cli.crawl()
    operator("report", "-o", "report.html")
    run, port = start_dashboard(cli)
    home, complaints, asked = f"http://127.0.0.1:{port}/", [], []
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        quiet = ["--component-updater=url-source=data:,"]
        tab = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
        tab.set_default_timeout(60_000)
        tab.on("console", lambda message: complaints.append(message.text))
        tab.on("pageerror", complaints.append)
        tab.on("request", lambda request: asked.append(request.url))

        tab.goto((cli.folder / "report.html").as_uri())
        expect(tab.locator("#broken li")).to_have_count(12)
        expect(tab.locator("#broken")).not_to_contain_text("/missing-0")
        expect(tab.locator("#totals")).to_have_css("display", "grid")
        assert len(asked) == 1

        tab.goto(home)
        expect(tab.locator("#duplicates")).to_contain_text("100% alike")
        expect(tab.locator("#reasons")).to_contain_text("forbidden by robots.txt")
        assert any(float(bar.get_attribute("height")) for bar in tab.locator("#throughput rect.info").all())
        operator("pause")
        expect(tab.locator(".state")).to_have_text("paused")
        for width in (360, 1280):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") == width

        tab.locator("#broken").get_by_text("Show all").click()
        tab.get_by_role("link", name="it's?a=1&b=2").click()
        expect(tab.locator("#story")).to_contain_text("Failed: HTTP 404")
        tab.get_by_label("URL to explain").fill(site.url("/<b>bold"))
        tab.get_by_role("button", name="Explain").click()
        expect(tab.locator("#story")).to_contain_text("Disallow: /<b>")

        tab.get_by_label("Words to search for").fill("lighthouse")
        tab.keyboard.press("Enter")
        expect(tab.locator("#hits h2")).to_have_text(MARKUP)
        expect(tab.locator("#hits mark")).to_have_text("lighthouse")
        expect(tab.locator("main img")).to_have_count(0)
        assert complaints == [] and all(url.startswith(home) for url in asked[1:])

        tab.goto(home)
        run.interrupt()
        expect(tab.locator("#offline")).to_be_visible()
