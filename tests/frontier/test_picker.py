import pytest

from crawler.frontier.sites.health import ServerFault
from crawler.frontier.state.control import News
from crawler.model import PRIORITY_STEP, Kind, Status, unpack_details
from crawler.reasons import Reason
from tests.support.worker import in_loop

ORIGIN = "http://a.test"
URLS = [f"{ORIGIN}/{name}" for name in ("closed", "open", "last")]


def skipped(site):
    return [(ack.status, unpack_details(ack.details).reason) for ack in site.pending.acks]


@in_loop
async def test_robots_txt_comes_first_and_what_it_forbids_is_skipped(worker):
    w = worker(ROBOTSTXT_OBEY=True)
    site = await w.hold(*URLS)
    assert w.picker.pick(site).robots_for == ORIGIN
    w.know_robots(URLS[0], "User-agent: *\nDisallow: /closed")
    assert w.picker.pick(site).url == URLS[1]
    assert skipped(site) == [(Status.SKIPPED, Reason.ROBOTS)]


@in_loop
async def test_an_old_robots_txt_is_used_once_and_then_fetched_again(worker):
    w = worker(ROBOTSTXT_OBEY=True)
    site = await w.hold(*URLS)
    w.know_robots(URLS[0], "")
    w.clock.start(w.clock.now() + 2 * w.config.robotstxt_max_age)
    assert [w.picker.pick(site).url for _ in range(2)] == [URLS[0], f"{ORIGIN}/robots.txt"]


@pytest.mark.parametrize(("kind", "picked", "acks"), [(Kind.PAGE, 1, 1), (Kind.REQUEST, 0, 0)])
@in_loop
async def test_a_blocked_link_is_skipped_but_a_spiders_request_is_handed_back_refused(worker, kind, picked, acks):
    w = worker()
    site = await w.hold(*URLS, kind=kind)
    w.control.apply(News({f"block:{URLS[0]}": ""}, []))
    fetch = w.picker.pick(site)
    assert (fetch.url, bool(fetch.refusal)) == (URLS[picked], kind == Kind.REQUEST)
    assert skipped(site) == [(Status.SKIPPED, Reason.BLOCKED)] * acks


@in_loop
async def test_what_is_over_the_budget_waits_for_the_next_run(worker):
    w = worker(DOMAIN_PAGE_BUDGET=1)
    site = await w.hold(*URLS)
    assert w.picker.pick(site).url == URLS[0] and w.picker.pick(site) is None
    assert skipped(site) == [(Status.SKIPPED, Reason.BUDGET)] * 2
    assert [ack.due_in for ack in site.pending.acks] == [0, 0] and w.losses.report.full_domains == {"a.test"}


@in_loop
async def test_an_origin_that_is_down_is_not_asked_and_the_sites_others_are(worker):
    w = worker(RETRY_TIMES=0)
    site = await w.hold(*URLS, "https://a.test/")
    site.health.note_failure(ORIGIN, ServerFault("refused", answered=False), 0, w.clock.now() + 1)
    assert w.picker.pick(site).url == "https://a.test/"
    assert skipped(site) == [(Status.SKIPPED, Reason.UNREACHABLE)] * 3


@in_loop
async def test_after_a_holder_died_the_store_hears_of_a_fetch_before_it_starts(worker):
    w = worker()
    site = await w.hold(*URLS)
    site.state.careful_pages = 2
    killer, next_one = (record.key for record in list(site.queue.queued)[:2])
    site.state.suspects[killer] = 4
    assert w.picker.pick(site) is None and skipped(site) == [(Status.SKIPPED, Reason.KILLS_WORKER)]
    assert w.picker.pick(site) is None and site.state.suspects == {next_one: 1}
    await w.sync()
    fetch = w.picker.pick(site)
    assert fetch.url == URLS[1]
    w.finish(fetch)
    assert (site.state.suspects, site.state.careful_pages) == ({}, 1)


@in_loop
async def test_urls_already_taken_from_the_store_wait_for_one_of_higher_priority(worker):
    w = worker()
    site = await w.hold(*URLS)
    w.queue(f"{ORIGIN}/urgent", score=PRIORITY_STEP)
    w.leases.make_way_for(site.host, PRIORITY_STEP)
    assert w.picker.pick(site) is None
    await w.sync()
    assert [w.picker.pick(site).url for _ in range(2)] == [f"{ORIGIN}/urgent", URLS[0]]
