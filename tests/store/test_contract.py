"""What every store promises about leases, claims and the end of a crawl."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

from crawler.model import Ack, Status
from crawler.store.batch import Batch, Heartbeat, SiteWrite
from tests.support.stores import HOST, LONG, add, claimed, hold, keys, link, sync, visit, write

SLACK = 300  # seconds that a test may take on a loaded machine


def test_one_talker_holds_a_site(store, open_store):
    add(store, link(1))
    assert claimed(store) == [HOST]
    assert sync(open_store(), "other", claim=5, claim_hosts=[HOST]).leases == []
    assert store.site(HOST).worker == "w"


def test_one_talker_among_racing_workers(store, open_store):
    hosts = [f"{n}.test" for n in range(60)]
    sync(store, links={host: [link(1)] for host in hosts})

    def race(own):
        won = []
        while len(won) < len(hosts) and (reply := sync(own, str(id(own)), claim=3)).wake_in is not None:
            won += [lease.host for lease in reply.leases]
            if reply.wake_in > 0:
                break
        return won

    with ThreadPoolExecutor(4) as pool:
        won = [host for part in pool.map(race, [open_store() for _ in range(4)]) for host in part]
    assert sorted(won) == sorted(hosts)


@pytest.mark.parametrize("taken_over", [False, True])
def test_one_talker_refuses_a_write_under_an_expired_token(store, taken_over):
    add(store, link(1))
    stale = hold(store, lease_seconds=0)
    if taken_over:
        assert hold(store).token != stale.token
    acks = [Ack(1, Status.FETCHED)]
    reply = write(store, stale, {"links": {HOST: [link(2)]}}, acks=acks, state=b"late", refill=5)
    assert (reply.lost, reply.refills) == ([HOST], {})
    assert store.site(HOST).state is None
    assert store.lookup(HOST, 1).status == store.lookup(HOST, 2).status == Status.QUEUED


def test_one_talker_waits_out_the_delay_after_an_expiry(store):
    add(store, link(1))
    write(store, hold(store), {"lease_seconds": 0}, delay=LONG, state=b"robots")
    assert claimed(store) == []
    lease = hold(store)
    assert (lease.wait, lease.abandoned, lease.state) == (approx(LONG, abs=SLACK), True, b"robots")
    write(store, lease, release=True)
    assert not hold(store).abandoned


def test_one_talker_waits_out_the_delay_after_a_release(store):
    add(store, link(1))
    visit(store, wait=LONG)
    add(store, link(2))
    reply = sync(store, claim=1)
    assert (reply.leases, reply.finished, reply.wake_in) == ([], False, approx(LONG, abs=SLACK))


def test_a_site_is_claimed_just_before_its_wait_ends(store):
    add(store, link(1))
    visit(store, wait=0.9)
    [lease] = sync(store, claim=1).leases
    assert 0 <= lease.wait <= 0.91


def test_a_released_token_is_spent(store):
    lease = hold(store)
    assert write(store, lease, release=True).lost == []
    assert write(store, lease).lost == [HOST]
    assert sync(store, sites=[SiteWrite("unknown.test", lease.token)]).lost == ["unknown.test"]


@pytest.mark.parametrize("state", [b"", bytes(range(256))])
def test_state_stays_until_it_is_replaced(store, state):
    visit(store, state=state)
    visit(store)
    assert hold(store).state == state


def test_a_crash_loses_no_url(store):
    add(store, link(1), link(2, score=1))
    assert keys(write(store, hold(store), {"lease_seconds": 0}, refill=5).refills[HOST].queued) == [2, 1]
    [lease] = sync(store, "heir", claim=1).leases
    assert keys(write(store, lease, refill=5).refills[HOST].queued) == [2, 1]


def test_repeating_a_batch_is_safe(store):
    add(store, link(1))
    lease = hold(store)
    for _ in range(2):
        write(store, lease, {"links": {HOST: [link(2)]}}, acks=[Ack(1, Status.FETCHED)])
    assert [store.totals().counts[status] for status in (Status.QUEUED, Status.FETCHED)] == [1, 1]


def test_a_revisit_is_only_a_due_time(store):
    add(store, link(1), link(2), link(3))
    visit(store, *(Ack(n, Status.FETCHED, score=n, due_in=n * LONG, history=b"h") for n in (1, 2, 3)))
    assert sync(store, claim=1, horizon=store.now()).finished
    assert sync(store, claim=1).wake_in == approx(LONG, abs=SLACK)
    assert store.totals().next_due_in == approx(LONG, abs=SLACK)
    horizon = store.now() + 2.5 * LONG
    [lease] = sync(store, claim=1, horizon=horizon).leases
    refill = write(store, lease, {"horizon": horizon}, refill=5).refills[HOST]
    assert refill.queued == []
    assert [(r.key, r.score, r.history, r.due_in) for r in refill.due] == [(2, 2, b"h", 0), (1, 1, b"h", 0)]
    write(store, lease, release=True)
    assert claimed(store) == [HOST]


@pytest.mark.parametrize("horizon", [0.0, 1.0])
def test_a_visit_past_the_horizon_is_no_work(store, horizon):
    add(store, link(1))
    visit(store, Ack(1, Status.FETCHED, due_in=0), batch={"horizon": horizon})
    reply = sync(store, claim=1, horizon=horizon)
    assert (reply.leases, reply.finished, reply.wake_in) == ([], True, None)
    assert claimed(store) == [HOST]


def test_a_resting_site_is_no_work_whatever_it_has_queued(store):
    add(store, link(1))
    visit(store, rest=LONG)
    add(store, link(2))
    assert sync(store, claim=1).finished
    assert store.site(HOST).resting
    assert claimed(store, horizon=store.now() + 2 * LONG) == [HOST]
    assert not store.site(HOST).resting


def test_finished_means_that_no_worker_has_work(store):
    assert sync(store).finished
    assert not add(store, link(1)).finished
    lease = hold(store)
    assert not write(store, lease, acks=[Ack(1, Status.FETCHED)]).finished
    assert sync(store, "other").active_sites == 1
    assert write(store, lease, release=True).finished


def test_finished_waits_for_live_seeders_only(store):
    sync(store, "seeder", seeding=True)
    assert not sync(store).finished
    sync(store, "seeder", seeding=True, lease_seconds=0)
    assert sync(store).finished


def test_workers_are_those_with_a_fresh_heartbeat(store):
    store.sync(Batch(Heartbeat("a", report=b"\xffbusy"), LONG))
    sync(store, "gone", lease_seconds=0)
    assert sync(store, "b").workers == 2
    assert store.sync(Batch(Heartbeat("b", leaving=True))).workers == 1
    assert store.workers() == {"a": b"\xffbusy"}


def test_claims_take_the_highest_ranks(store):
    sync(store, links={f"{n}.test": [link(1, score=n - 20), link(2, score=-99)] for n in range(40)})
    visit(store, host="0.test", bias=100)
    assert claimed(store, 1) == ["0.test"]
    assert sorted(claimed(store, 3)) == ["37.test", "38.test", "39.test"]
    add(store, link(3, score=50), host="5.test")
    assert claimed(store, 1) == ["5.test"]


def test_claims_take_the_largest_sites_when_asked(store):
    links = {f"{n}.test": [link(key, score=-n) for key in range(n)] for n in range(1, 5)}
    assert claimed(store, 1, links=links, sites_by_size=True) == ["4.test"]


def test_a_due_visit_ranks_at_least_zero(store):
    add(store, link(1), link(2, score=-9))
    add(store, link(1, score=-1), host="b.test")
    visit(store, Ack(1, Status.FETCHED, due_in=-1))
    assert claimed(store, 1) == [HOST]


def test_the_best_of_very_many_new_sites_is_claimed_first(store):
    links = {f"{n}.test": [link(1, score=n)] for n in range(5_100)}
    reply = sync(store, links=links, claim=1)
    assert ([lease.host for lease in reply.leases], reply.active_sites, reply.wake_in) == (["5099.test"], 5_100, 0)


def test_a_heartbeat_moves_only_with_its_workers_syncs(store):
    for worker in "busy", "silent":
        sync(store, worker)
    sync(store, "gone", lease_seconds=0)
    before = store.heartbeats()
    sync(store, "busy")
    after = store.heartbeats()
    assert after.keys() == {"busy", "silent"}
    assert after["busy"] > before["busy"] and after["silent"] == before["silent"]
