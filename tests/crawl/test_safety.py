import base64
import gzip
import itertools
import time
from ipaddress import ip_address
from pathlib import Path

import pytest

from tests.support.warcs import archived
from tests.support.web import Answer, moved, page


def test_a_private_address_is_reached_only_if_named(web, cli):
    inside, allowed = web.site({"/": page("inside")}), web.site({"/": page("allowed")})
    links = (inside.url(), "/jump", allowed.url(), "file:///etc/hostname", "javascript:go()")
    site = web.site({"/": page("home", *links), "/jump": moved(inside.url("/x"))})
    run = cli.crawl(site.url(), scope="any", ALLOWED_NETWORKS=f"{allowed.host}/32")
    assert not inside.visits
    assert sorted(run.pages) == sorted([site.url(), allowed.url()])
    assert "2 private_address" in run.stderr


def test_a_reply_past_a_limit_costs_only_itself(web, cli):
    def drip():
        while True:
            time.sleep(0.05)
            yield b" "

    pages = {
        "/endless": lambda visit: Answer(itertools.repeat(b"x" * 65536)),
        "/bomb": Answer(gzip.compress(bytes(30_000_000)), headers={"Content-Encoding": "gzip"}),
        "/deep": "<div>" * 200_000 + "<a href=/good>deep</a>",
    }
    site = web.site(pages | {"/": page("home", *pages, "/" + "long" * 1000), "/good": page("good")})
    dripping = web.site({"/": lambda visit: Answer(drip())})
    run = cli.crawl(site.url(), dripping.url(), RETRY_TIMES=0, DOMAIN_SETTINGS={dripping.host: {"DOWNLOAD_TIMEOUT": 2}})
    assert "10485760 bytes" in run.pages[site.url("/endless")]["error"]
    assert "10485760 bytes" in run.pages[site.url("/bomb")]["error"]
    assert "Timeout" in run.pages[dripping.url()]["error"]
    assert run.pages[site.url("/good")]["status"] == 200
    assert "1 url_too_long" in run.stderr


def test_credentials_stay_with_their_host_and_out_of_all_output(web, cli):
    other = web.site({"/": page("other")})
    site = web.site({"/": page("home", "/away"), "/away": moved(other.url())})
    own = {"HEADERS": {"X-Api-Key": "hush-key"}, "COOKIES": {"login": "hush-cookie"}}
    seed = site.url().replace("//", "//me:hush-word@")
    cli.settings["AWS_SECRET_ACCESS_KEY"] = "hush-aws"
    run = cli.crawl(
        seed, scope="any", ALLOWED_NETWORKS="127.0.0.0/8", DOMAIN_SETTINGS={site.host: own}, LOG_LEVEL="DEBUG"
    )
    login = base64.b64encode(b"me:hush-word").decode()
    sent = site.visits[-1].headers
    assert (sent["x-api-key"], sent["cookie"]) == ("hush-key", "login=hush-cookie")
    assert sent["authorization"] == f"Basic {login}"
    assert other.fetched == ["/"]
    stored = b"".join(path.read_bytes() for path in cli.folder.rglob("frontier.sqlite*"))
    for seen in repr(other.visits), run.stderr, repr(run.items), repr(archived(cli.folder)), repr(stored):
        assert "hush" not in seen and login not in seen


def test_a_domains_proxy_carries_only_that_domain(web, cli):
    proxy = web.site(lambda visit: page("proxied") if visit.target.endswith("/") else None)
    behind, direct = web.site({}), web.site({"/": page("direct")})
    run = cli.crawl(behind.url(), direct.url(), DOMAIN_SETTINGS={behind.host: {"PROXY": proxy.url("")}})
    assert not behind.visits
    assert {visit.target for visit in proxy.visits} == set(map(behind.url, ("/", "/robots.txt", "/sitemap.xml")))
    assert (run.pages[behind.url()]["title"], run.pages[direct.url()]["title"]) == ("proxied", "direct")


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="needs Linux's /proc")
def test_no_console_listens(web, cli):
    site = web.site({"/": Answer(wait=60)})
    process = Path("/proc", str(cli.start_crawl(site.url()).until(lambda: site.fetched).process.pid))
    own = {str(descriptor.resolve().name) for descriptor in (process / "fd").iterdir()}
    sockets = [line.split() for table in process.glob("net/tcp*") for line in table.read_text().splitlines()[1:]]
    assert {fields[3] for fields in sockets if f"socket:[{fields[9]}]" in own} == {"01"}  # established


def test_the_guard_holds_with_another_download_handler(web, cli):
    private, allowed = web.site({"/": page("private")}), web.site({"/": page("allowed")})
    as_number = private.url().replace(private.host, str(int(ip_address(private.host))))
    site = web.site(
        {"/": page("home", private.url(), as_number + "n", allowed.url(), "/on"), "/on": moved(private.url("/r"))}
    )
    handlers = {"http": "scrapy.core.downloader.handlers.http11.HTTP11DownloadHandler"}
    run = cli.crawl(site.url(), scope="any", DOWNLOAD_HANDLERS=handlers, ALLOWED_NETWORKS=allowed.host)
    assert private.visits == [] and "3 private_address" in run.stderr
    assert set(run.pages) == {site.url(), allowed.url()}
