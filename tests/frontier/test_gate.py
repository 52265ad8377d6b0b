import asyncio
from time import monotonic

import pytest

from crawler.frontier.sites.site import Fetch
from tests.support.worker import in_loop

A, B = ([f"http://{host}.test/{n}" for n in range(4)] for host in "ab")


def started(worker):
    return list(iter(worker.gate.next_fetch, None))


@in_loop
async def test_a_site_has_one_fetch_at_a_time_and_holds_up_no_other(worker):
    w = worker()
    await w.hold(*A, *B)
    first, second = started(w)
    assert (first.url, second.url, w.gate.downloads) == (A[0], B[0], 2)
    w.finish(first)
    assert [fetch.url for fetch in started(w)] == [A[1]]


@pytest.mark.parametrize(
    ("settings", "seconds", "pause", "wait"),
    [
        ({"DOWNLOAD_DELAY": 50}, 0, 0, 50),
        ({}, 2, 0, 20),
        ({}, 60, 0, 30),
        ({"DOWNLOAD_DELAY": 50}, 0, 500, 500),
    ],
)
@in_loop
async def test_the_wait_begins_when_a_fetch_ends(worker, settings, seconds, pause, wait):
    w = worker(**settings)
    site = await w.hold(*A)
    before = monotonic()
    w.finish(w.gate.next_fetch(), seconds, pause)
    assert before + wait <= site.pace.next_at <= monotonic() + wait
    assert started(w) == []


@in_loop
async def test_the_engine_is_woken_when_the_wait_is_over(worker):
    w = worker(DOWNLOAD_DELAY=0.02)
    site, woken = await w.hold(*A), asyncio.Event()
    fetch = w.gate.next_fetch()
    w.gate.wake_engine = woken.set
    w.finish(fetch)
    await woken.wait()
    assert monotonic() >= site.pace.next_at and w.gate.next_fetch().url == A[1]


@in_loop
async def test_a_fetch_that_sent_nothing_costs_no_wait(worker):
    w = worker(DOWNLOAD_DELAY=50)
    await w.hold(*A)
    w.finish(w.gate.next_fetch(), seconds=None)
    assert w.gate.next_fetch().url == A[1]


@in_loop
async def test_sites_on_one_address_share_its_limit_in_turn(worker):
    w = worker(CONCURRENT_REQUESTS_PER_ADDRESS=1)
    w.addresses = dict.fromkeys(("a.test", "b.test"), "192.0.2.1")
    await w.hold(*A, *B)
    [first] = started(w)
    w.finish(first)
    await asyncio.sleep(0)
    assert [fetch.url for fetch in started(w)] == [B[0]]


@pytest.mark.parametrize("obstacle", ["shut", "paused", "expired"])
@in_loop
async def test_nothing_starts_past_an_obstacle(worker, obstacle):
    w = worker()
    site = await w.hold(*A)
    w.gate.shut = obstacle == "shut"
    w.control.paused = {"a.test"} if obstacle == "paused" else set()
    if obstacle == "expired":
        site.lease.usable_until = monotonic()
    assert started(w) == []


@in_loop
async def test_a_download_that_is_waited_for_goes_first_and_not_through_the_engine(worker):
    w = worker()
    await w.hold(*A)
    running = w.gate.next_fetch()
    image = Fetch("http://a.test/image", waiter=asyncio.get_running_loop().create_future())
    w.leases.add_ahead("a.test", image)
    assert not image.waiter.done()
    w.finish(running)
    assert image.waiter.done() and w.gate.has_slot(image) and started(w) == []
