"""A fault is charged to its owner: our network, resolver and proxy are not a site's."""

import asyncio
import json
import os
import shutil
import sys
import threading

import pytest

from tests.net.servers import NameServer
from tests.support.web import Answer, page, tree

IMPATIENT = "from crawler.settings import *\nfrom crawler.net import connectivity\nconnectivity.PATIENCE_SECONDS = 1"
NO_RETRIES = {"RETRY_TIMES": 0}  # so that a single charge would show


def slowly(pages):
    return lambda visit: Answer(pages[visit.path], wait=0.05) if visit.path in pages else None


def is_whole(run, count):
    return len({item["url"] for item in run.items if item["text"]}) == count and not any(i["error"] for i in run.items)


def crawl_until_all_are_away(cli, sites, **values):
    run = cli.start_crawl(*(site.url("/0") for site in sites), **NO_RETRIES, **values)
    run.until(lambda: all(len(site.fetched) > 2 for site in sites))
    for site in sites:
        site.is_away = True
    for site in sites:
        site.go_away()
    return run


@pytest.mark.parametrize("continuous", [False, True])
def test_when_all_sites_fail_together_the_crawl_waits_and_charges_none(web, cli, continuous):
    sites = [web.site(slowly(tree(30))) for _ in range(3)]
    run = crawl_until_all_are_away(cli, sites, continuous=continuous)
    run.until(lambda: "Cannot use the network" in run.stderr)
    run.until(lambda: "the network to come back" in cli.run("status").stdout)
    for site in sites:
        site.come_back()
    run.until(lambda: len(run.pages) == 90)
    run.interrupt() if continuous else run.wait()
    assert is_whole(run, 90) and "Giving up" not in run.stderr and "The network is back" in run.stderr


def test_a_single_run_gives_up_in_the_end_and_the_next_loses_nothing(web, cli, monkeypatch):
    (cli.folder / "impatient.py").write_text(IMPATIENT)
    monkeypatch.setenv("SCRAPY_SETTINGS_MODULE", "impatient")
    sites = [web.site(slowly(tree(20))) for _ in range(2)]
    first = crawl_until_all_are_away(cli, sites).wait(1)
    assert "Could not use the network" in first.stderr and "Finished" not in first.stderr
    for site in sites:
        site.come_back()
    assert len(first.pages | cli.crawl().pages) == 40


def test_one_site_that_fails_beside_one_that_works_is_given_up_and_the_run_says_so(web, cli):
    failing, sound = web.site(slowly(tree(30))), web.site(tree(2))
    run = cli.start_crawl(failing.url("/0"), sound.url("/0"), **NO_RETRIES).until(lambda: len(failing.fetched) > 2)
    failing.go_away()
    said = run.wait(1).stderr
    assert "with 1 site given up" in said and f"Given up: {failing.url('')}" in said and "Cannot use" not in said
    failing.come_back()
    assert len([item for item in run.items + cli.crawl().items if item["text"]]) == 32


def test_one_site_with_two_addresses_is_no_evidence_against_our_network(web, cli, name_server):
    one, two = (web.site(slowly(tree(60))) for _ in range(2))
    two.go_away()
    two.server_address = (two.host, one.server_port)
    two.come_back()
    name_server.records["shop.test"] = [one.host, two.host]
    network = {"DNS_SERVERS": name_server.address, "ALLOWED_NETWORKS": "127.0.0.0/8", "RETRY_TIMES": 1}
    run = cli.start_crawl(one.url("/0").replace(one.host, "shop.test"), **network)
    for site in one, two:
        run.until(lambda site=site: len(site.fetched) > 2)
        site.go_away()
    assert "1 site given up" in run.wait(1).stderr and "Cannot use" not in run.stderr


def test_a_proxy_that_is_away_is_waited_for(web, cli):
    behind, pages = web.site({}), tree(20)
    proxy = web.site(lambda visit: (body := pages.get(visit.path.removeprefix(behind.url("")))) and Answer(body))
    proxy.go_away()
    run = cli.start_crawl(behind.url("/0"), DOMAIN_SETTINGS={behind.host: {"PROXY": proxy.url("")}}, **NO_RETRIES)
    run.until(lambda: f"Cannot use the proxy {proxy.host}" in run.stderr)
    proxy.come_back()
    assert is_whole(run.wait(), 20)


@pytest.fixture
def name_server():
    loop = asyncio.new_event_loop()
    listening = loop.create_datagram_endpoint(lambda: NameServer({}, ttl=600), local_addr=("127.0.0.1", 0))
    transport, server = loop.run_until_complete(listening)
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield server
    loop.call_soon_threadsafe(transport.close)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.mark.parametrize("whole_resolver", [True, False])
def test_a_name_that_does_not_resolve_is_charged_only_if_others_do(web, cli, name_server, whole_resolver):
    later = web.site({"/": page("later")})
    link = later.url().replace(later.host, "later.test")

    def home(visit):
        name_server.records["later.test"] = None
        if whole_resolver:
            name_server.records["first.test"] = None
        return page("home", link)

    first = web.site({"/": home})
    name_server.records["first.test"] = [first.host]
    values = {"DNS_SERVERS": name_server.address, "ALLOWED_NETWORKS": later.host, "scope": "any"}
    run = cli.start_crawl(first.url().replace(first.host, "first.test"), **values, **NO_RETRIES)
    if whole_resolver:
        run.until(lambda: "Cannot use the DNS resolver" in run.stderr)
        name_server.records |= {"first.test": [first.host], "later.test": [later.host]}
    assert (link in run.wait().pages, "Giving up" in run.stderr) == (whole_resolver, not whole_resolver)


NO_NETWORK = """
import json, pathlib, subprocess
from tests.support.runs import Cli
from tests.support.web import Answer, Web, tree

def link(state):
    subprocess.run(["ip", "address", "add" if state == "up" else "del", "127.0.0.1/8", "dev", "lo"], check=True)

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
pathlib.Path("inside").mkdir()
cli, pages = Cli(pathlib.Path("inside").resolve()), tree(40)
site = Web().site(lambda visit: Answer(pages[visit.path], wait=0.05) if visit.path in pages else None)
try:
    cli.start_crawl(site.url("/0")).until(lambda: len(site.fetched) > 2).interrupt()
    link("down")
    run = cli.start_crawl(RETRY_TIMES=0)
    run.until(lambda: "Cannot use the network" in run.stderr)
    link("up")
    run.wait()
    print(json.dumps([len(set(site.fetched)), [item["error"] for item in run.items if item["error"]]]))
finally:
    cli.close()
"""


@pytest.mark.slow
@pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("ip"), reason="needs root and iproute2, for a network namespace"
)
def test_a_run_on_one_site_that_begins_with_no_network_waits_for_it(cli):
    run = cli.spawn("unshare", "--net", sys.executable, "-c", NO_NETWORK).wait()
    assert json.loads(run.stdout) == [40, []]
