"""The browser is no way round the rules. Every server and socket here is the test's own."""

import gzip
import select
import socket

import pytest

from tests.render.apps import app, robots, script
from tests.support.chromium import need_chromium
from tests.support.runs import Cli
from tests.support.web import Answer, Web, file, moved, page

pytestmark = pytest.mark.xdist_group(__name__)  # so that one process makes the crawl

EVERY_WAY = """
const code = source => URL.createObjectURL(new Blob([source], {type: 'text/javascript'}));
const add = html => root.insertAdjacentHTML('beforeend', html);
for (const to of TARGETS) {
    get(to + 'fetch'); get(to + 'post', {method: 'POST', body: 'x'}); get(to + 'keepalive', {keepalive: true});
    get('/hop?' + to + 'redirect'); import(to + 'module').catch(() => {});
    navigator.sendBeacon(to + 'beacon'); new EventSource(to + 'events'); open(to + 'popup');
    new WebSocket(to.replace('http', 'ws') + 'socket');
    new Worker(code(`fetch('${to}worker'); new WebSocket('${to.replace('http', 'ws')}worker-socket')`));
    new SharedWorker(code(`fetch('${to}shared-worker')`));
    add(`<iframe src="${to}frame"></iframe><iframe src="/hop?${to}frame-redirect"></iframe><img src="${to}image">
         <object data="${to}object"></object><link rel=stylesheet href="${to}style">
         <link rel=prefetch href="${to}prefetch"><link rel=preconnect href="${to}">`);
    const rules = Object.assign(document.createElement('script'), {type: 'speculationrules'});
    rules.text = JSON.stringify({prefetch: [{urls: [to + 'guess']}], prerender: [{urls: [to + 'prerender']}]});
    document.head.append(rules);
}
navigator.serviceWorker.register('/service.js').catch(() => {});
const peer = new RTCPeerConnection({iceServers: [{urls: 'stun:$udp'},
    {urls: 'turn:$tcp?transport=tcp', username: 'a', credential: 'b'}]});
peer.createDataChannel('x'); peer.setLocalDescription();
new WebTransport('https://$udp/').ready.catch(() => {});
await new Promise(done => setTimeout(done, 1500));
document.querySelectorAll('iframe').forEach(each => each.remove());
show('tried everything');
"""


def hop(visit):
    return moved(visit.target.partition("?")[2])


def shared(body):
    return Answer(body, headers={"Access-Control-Allow-Origin": "*"})


def once_busy():
    answers = [Answer("slow down", 429, {"Retry-After": "1"})]
    return lambda visit: answers.pop() if answers else "at last"


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    need_chromium()
    web, cli = Web(), Cli(tmp_path_factory.mktemp("rules"))
    tcp, udp = socket.create_server(("127.0.9.1", 0)), socket.socket(type=socket.SOCK_DGRAM)
    try:
        udp.bind(("127.0.9.1", 0))
        tcp_at, udp_at = (f"127.0.9.1:{each.getsockname()[1]}" for each in (tcp, udp))
        other = web.site({"/robots.txt": robots("/private/"), "/open": shared("open"), "/closed": "unshared"})
        down = web.site({"/robots.txt": Answer(status=500), "/data": shared("data")})
        site = web.site(
            {"/robots.txt": robots("/private/"), "/hop": hop, "/service.js": script("fetch('/private/sw')")}
        )
        targets = [site.url("/private/"), other.url("/private/"), f"http://{tcp_at}/"]
        big = "x" * 300_000
        site.pages |= {
            "/tries": app(EVERY_WAY.replace("TARGETS", str(targets)).replace("$udp", udp_at).replace("$tcp", tcp_at)),
            "/logs-in": Answer(
                app(
                    f"""document.cookie = 'by_script=1'; await get('/api/own'); await get('/hop?{other.url("/open")}');
                    await get('{other.url("/open?post")}', {{method: 'POST'}});
                    show([document.cookie, await get('{other.url("/closed")}'), await get('{down.url("/data")}'),
                          '<a href=/after>link</a>'].join(' '))"""
                ),
                headers={"Set-Cookie": "session=secret; HttpOnly; Path=/"},
            ),
            "/api/own": Answer("ok", headers={"Set-Cookie": "by_api=1; Path=/"}),
            "/after": file("after"),
            "/sizes": app("show([await get('/big'), await get('/bomb')].join(' '))"),
            "/big": file(big),
            "/bomb": Answer(gzip.compress(big.encode()), headers={"Content-Encoding": "gzip"}),
            "/hoards": app("for (let n = 0; n < 20; n++) await get('/large?' + n); show('enough')"),
            "/large": file("x" * 190_000),
            "/grows": app("show('word '.repeat(100000))"),
            "/floods": app("await Promise.all([...Array(505).keys()].map(n => get('/api/many?' + n))); show('end')"),
            "/api/many": Answer(status=204),
            "/insists": app("while (await get('/api/broken') !== 'refused'); show('gave up')"),
            "/api/broken": Answer(status=500),
            "/busy": app("show(await get('/api/busy'))"),
            "/api/busy": once_busy(),
        }
        proxy = web.site(lambda visit: page("far") if "/api" in visit.path else app("show(await get('/api'))"))
        behind = web.site({})
        domains = {
            site.host: {"HEADERS": {"Authorization": "Bearer ours"}, "COOKIES": {"given": "1"}, "RENDER_MEDIA": True},
            other.host: {"HEADERS": {"X-Key": "theirs"}},
            behind.host: {"PROXY": f"http://me:pass@{proxy.host}:{proxy.server_port}"},
        }
        run = cli.crawl(
            *map(site.url, ("/tries", "/logs-in", "/sizes", "/hoards", "/grows", "/floods", "/insists", "/busy")),
            behind.url(),
            RENDER=True,
            DOMAIN_SETTINGS=domains,
            ALLOWED_NETWORKS=f"{other.host},{down.host},{proxy.host}",
            DOWNLOAD_MAXSIZE=200_000,
        )
        run.site, run.other, run.down, run.proxy, run.behind = site, other, down, proxy, behind
        run.reached = select.select([tcp, udp], [], [], 0)[0]
        yield run
    finally:
        for each in (cli, web, tcp, udp):
            each.close()


def visit_to(site, target):
    [visit] = (visit for visit in site.visits if visit.target == target)
    return visit


def test_the_browsers_requests_pass_the_same_gate(crawl):
    assert "tried everything" in crawl.pages[crawl.site.url("/tries")]["text"]
    assert [path for path in crawl.site.fetched + crawl.other.fetched if path.startswith("/private/")] == []
    assert "/service.js" not in crawl.site.fetched
    assert crawl.reached == []


def test_each_robots_txt_is_fetched_once_and_one_that_fails_forbids_everything(crawl):
    assert visit_to(crawl.site, "/robots.txt") and visit_to(crawl.other, "/robots.txt")
    assert [visit.path for visit in crawl.down.visits] == ["/robots.txt"]


def test_credentials_stay_with_their_host(crawl):
    own = visit_to(crawl.site, "/api/own").headers
    assert own["authorization"] == "Bearer ours"
    assert set(own["cookie"].split("; ")) == {"session=secret", "by_script=1", "given=1"}
    assert visit_to(crawl.other, "/open").headers["x-key"] == "theirs"
    assert "x-key" not in visit_to(crawl.other, "/open?post").headers
    for visit in crawl.other.visits:
        assert not visit.headers.keys() & {"authorization", "cookie"}
        assert visit.headers["user-agent"] == own["user-agent"] == crawl.site.visits[0].headers["user-agent"]


def test_scripts_read_neither_hidden_cookies_nor_other_origins(crawl):
    assert crawl.pages[crawl.site.url("/logs-in")]["text"] == "by_script=1; by_api=1 refused refused link"


def test_the_browsers_cookies_reach_later_fetches(crawl):
    assert {"by_script=1", "by_api=1"} <= set(visit_to(crawl.site, "/after").headers["cookie"].split("; "))


def test_the_size_limit_holds_for_requests_and_for_the_page(crawl):
    assert crawl.pages[crawl.site.url("/sizes")]["text"] == "refused refused"
    assert sum(visit.path == "/large" for visit in crawl.site.visits) == 6
    assert "larger than 200000 bytes" in crawl.pages[crawl.site.url("/grows")]["error"]


def test_a_page_can_neither_flood_a_site_nor_hammer_one_that_fails(crawl):
    paths = [visit.path for visit in crawl.site.visits]
    assert (paths.count("/api/many"), paths.count("/api/broken")) == (500, 10)
    assert crawl.pages[crawl.site.url("/insists")]["text"] == "gave up"


def test_a_site_that_turns_a_request_down_is_left_alone_and_the_page_tried_again(crawl):
    visits = crawl.site.visits
    refusal = next(visit for visit in visits if visit.status == 429)
    assert visits[visits.index(refusal) + 1].began - refusal.ended >= 1
    assert crawl.pages[crawl.site.url("/busy")]["text"] == "at last"


def test_a_pages_requests_go_through_its_proxy(crawl):
    assert visit_to(crawl.proxy, crawl.behind.url("/api")).headers["proxy-authorization"] == "Basic bWU6cGFzcw=="
    assert crawl.behind.visits == []
