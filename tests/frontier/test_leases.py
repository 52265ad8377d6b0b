import asyncio

import pytest

from crawler.frontier.sites.failures import Interrupted
from crawler.frontier.sites.site import Fetch
from crawler.model import Status
from tests.support.worker import in_loop

URLS = [f"http://a.test/{n}" for n in range(100)]


@in_loop
async def test_a_site_is_worked_through_a_few_urls_at_a_time_and_then_let_go(worker):
    w = worker()
    site, fetched = await w.hold(*URLS), []
    while w.sites:
        assert len(site.queue.queued) <= 16
        while fetch := w.gate.next_fetch():
            fetched.append(fetch.url)
            w.finish(fetch)
        await w.sync()
    assert fetched == URLS and w.store.totals().counts[Status.FETCHED] == 100


@in_loop
async def test_a_second_worker_gets_its_share_and_never_a_held_site(worker):
    first, second = worker(), worker()
    await first.hold(*(f"http://{host}.test/" for host in "abcd"))
    for _ in range(4):
        await second.sync()
        await first.sync()
        assert not first.sites.keys() & second.sites.keys()
    assert (len(first.sites), len(second.sites)) == (2, 2)


@in_loop
async def test_a_long_wait_is_spent_in_the_store_but_not_before_the_page_is_done(worker):
    w = worker(DOWNLOAD_DELAY=100)
    await w.hold(*URLS)
    fetch = w.gate.next_fetch()
    fetch.download.seconds = 0.0
    w.gate.leave(fetch)
    await w.sync()
    assert "a.test" in w.sites
    w.finish(fetch)
    await w.sync(2)
    assert not w.sites and w.store.site("a.test").wait > 50


@pytest.mark.parametrize("cause", ["expiring", "lost"])
@in_loop
async def test_a_fetch_is_called_off_when_its_lease_cannot_be_trusted(worker, cause):
    w = worker()
    await w.hold(*URLS)
    fetch = w.gate.next_fetch()

    async def download():
        with fetch.cancellable():
            await asyncio.Event().wait()

    task = asyncio.create_task(download())
    await asyncio.sleep(0)
    w.leases.doubt_all()
    if cause == "expiring":
        w.leases.interrupt_expiring()
    else:
        w.store.clear()
        await w.sync()
    with pytest.raises(Interrupted):
        await task
    assert fetch.called_off and bool(w.sites) == (cause == "expiring")


@in_loop
async def test_a_site_is_claimed_for_a_request_in_memory_which_outlasts_its_release(worker):
    w, fetch = worker(), Fetch("http://b.test/")
    w.leases.add_ahead("b.test", fetch)
    await w.sync()
    assert w.sites["b.test"].queue.in_memory == [fetch]
    await w.sync(stopping=True)
    assert not w.sites and w.leases.wanted == {"b.test": [fetch]}
