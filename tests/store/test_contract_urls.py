"""What every store promises about links, acks and refills."""

import random

import pytest
from pytest import approx

from crawler.model import PRIORITY_STEP, Ack, Record, Status
from crawler.store.base import MAX_PARKED_PER_GROUP, MAX_REFUSED_PER_SITE
from crawler.store.batch import SiteWrite
from tests.support.stores import HOST, LONG, add, claimed, counts, hold, keys, link, sync, visit, write

QUEUED, FETCHED, FAILED, SKIPPED, REFUSED, PARKED = Status
BIG = 2**63 - 1


def test_records_come_back_exactly(store):
    score, details = 3 * PRIORITY_STEP + 1 / 3, bytes(range(256)) * 300
    add(store, link(BIG, details=details, depth=70_000, score=score, parent=BIG - 1), link(BIG - 1, parent=0), link(0))
    expected = Record(BIG, QUEUED, details, 70_000, score, None, b"url %d" % (BIG - 1))
    assert store.lookup(HOST, BIG) == expected
    assert write(store, hold(store), refill=1).refills[HOST].queued == [expected]
    assert [store.lookup(HOST, key).parent_details for key in (BIG - 1, 0)] == [b"url 0", None]
    assert store.lookup(HOST, 5) is store.lookup("b.test", BIG) is None


@pytest.mark.parametrize(("score", "kept"), [(float("inf"),) * 2, (float("-inf"),) * 2, (float("nan"), 0)])
def test_an_odd_score_loses_no_url(store, score, kept):
    add(store, link(1, score=score))
    [lease] = sync(store, claim=1).leases
    assert [record.score for record in write(store, lease, refill=1).refills[HOST].queued] == [kept]


REPLACED = {
    *((REFUSED, offered) for offered in (QUEUED, SKIPPED, PARKED)),
    *((PARKED, offered) for offered in (QUEUED, SKIPPED)),
    (QUEUED, SKIPPED),
}


def test_what_a_link_does_to_each_status(store):
    cases = list(enumerate((before, offered) for before in Status for offered in (QUEUED, SKIPPED, REFUSED, PARKED)))
    add(store, *(link(key, status=before, details=b"old") for key, (before, _) in cases))
    add(store, *(link(key, status=offered, details=b"new") for key, (_, offered) in cases))
    for key, case in cases:
        record = store.lookup(HOST, key)
        assert (record.status, record.details) == ((case[1], b"new") if case in REPLACED else (case[0], b"old")), case
    expected = counts(queued=5, fetched=4, failed=4, skipped=7, refused=1, parked=3)
    assert store.site(HOST).counts == store.totals().counts == expected


@pytest.mark.parametrize(
    ("fields", "depth", "score"),
    [
        ({"depth": 9, "score": 1}, 3, 5),
        ({"depth": 1, "score": 7}, 1, 7),
        ({"depth": 3, "score": 9, "gain": 0.5}, 3, 5.5),
        ({"depth": 9, "score": 1, "force": True}, 9, 1),
    ],
)
def test_a_second_link_to_a_queued_url(store, fields, depth, score):
    add(store, link(1, depth=3, score=5), link(1, **fields))
    record = store.lookup(HOST, 1)
    assert (record.depth, record.score, store.totals().counts) == (depth, score, counts(queued=1))


def test_links_apply_in_their_order(store):
    add(store, link(1), link(1, gain=5), link(1, force=True, score=1), link(1, gain=2))
    assert store.lookup(HOST, 1).score == 3


@pytest.mark.parametrize("other_links", [0, 3_000])
def test_a_forced_link_follows_the_ack_in_its_batch(store, other_links):
    hosts = [f"{n}.test" for n in range(8)]
    leases = sync(store, links={host: [link(1)] for host in hosts}, claim=8).leases
    acks = [Ack(1, FETCHED, due_in=LONG, history=b"h")]
    links = {host: [link(1, force=True, details=b"again", depth=4)] for host in hosts}
    links[hosts[0]] += [link(2 + n) for n in range(other_links)]
    sync(store, links=links, sites=[SiteWrite(lease.host, lease.token, acks) for lease in leases])
    assert [store.lookup(host, 1) for host in hosts] == [Record(1, QUEUED, b"again", 4, 0, b"h")] * 8
    assert store.totals().counts == counts(queued=8 + other_links)


@pytest.mark.parametrize(("modified_in", "due_in"), [(-LONG, 2 * LONG), (LONG, LONG), (3 * LONG, 2 * LONG)])
def test_a_modification_after_the_last_visit_brings_the_next_one_forward(store, modified_in, due_in):
    add(store, link(1))
    visit(store, Ack(1, FETCHED, due_in=2 * LONG))
    add(store, link(1, modified_at=store.now() + modified_in))
    assert store.lookup(HOST, 1).due_in == approx(due_in, abs=300)
    assert store.totals().next_due_in == approx(due_in, abs=300)


def test_an_ack_keeps_what_it_does_not_name(store):
    add(store, link(1, depth=2))
    visit(store, Ack(1, QUEUED, score=-4, details=b"retry", history=b""), Ack(9, FETCHED))
    assert store.lookup(HOST, 1) == Record(1, QUEUED, b"retry", 2, -4, b"")
    visit(store, Ack(1, FAILED))
    assert store.lookup(HOST, 1) == Record(1, FAILED, b"retry", 2, 0, b"")
    assert store.totals().counts == counts(failed=1)


def test_stored_refusals_are_capped(store):
    add(store, *(link(key, status=REFUSED) for key in range(MAX_REFUSED_PER_SITE + 5)))
    assert store.totals()[:2] == (counts(refused=MAX_REFUSED_PER_SITE), 0)
    assert (claimed(store), store.busiest_sites(5)) == ([], [])


def test_parked_groups_are_capped_sampled_and_revived(store):
    add(store, *(link(key, status=PARKED, group=BIG) for key in range(MAX_PARKED_PER_GROUP + 5)))
    add(store, link(BIG, status=PARKED, group=BIG - 1), link(BIG - 1))
    lease = hold(store)
    reply = write(store, lease, acks=[Ack(BIG - 1, PARKED, group=-1)], samples=[BIG, -1, 7], held=[0, 1])
    assert [(record.key, record.group) for record in reply.refills[HOST].samples] == [(2, BIG), (BIG - 1, -1)]
    [record] = write(store, lease, revive=[BIG], revive_score=2.5, refill=1).refills[HOST].queued
    assert (record.status, record.score, record.group) == (QUEUED, 2.5, 0)
    assert store.site(HOST).counts == counts(queued=MAX_PARKED_PER_GROUP, parked=2)


def test_a_long_queue_drains_best_first_while_it_changes(store):
    rng = random.Random(1)
    scores = {key: rng.random() for key in range(900)}
    add(store, *(link(key, score=score) for key, score in scores.items()))
    lease, done, held = hold(store), [], []
    while scores:
        raised = {key: 1 + rng.random() + scores[key] for key in rng.sample(sorted(scores), min(3, len(scores)))}
        raised |= {rng.getrandbits(63): rng.random() for _ in range(5 * (len(scores) > 100))}
        scores |= raised
        batch = {"links": {HOST: [link(key, score=score) for key, score in raised.items()]}}
        reply = write(store, lease, batch, acks=[Ack(key, FETCHED) for key in done], refill=40, held=held)
        best = keys(reply.refills[HOST].queued)
        assert best == sorted(scores.keys() - held, key=scores.get, reverse=True)[:40]
        done, held = held + best[:30], best[30:]
        for key in done:
            del scores[key]


def test_equal_scores_fill_a_refill(store):
    add(store, *map(link, range(500)))
    best = keys(write(store, hold(store), refill=200, held=list(range(0, 500, 2))).refills[HOST].queued)
    assert len(set(best)) == 200
    assert all(key % 2 for key in best)


def test_the_queue_can_be_scanned_and_rescored(store):
    sync(store, links={HOST: [link(key, score=1) for key in range(6_000)], "b.test": [link(1, score=2)]})
    visit(store, Ack(0, FETCHED))
    assert [(host, keys(records)) for host, records in store.scan_visited()] == [(HOST, [0])]
    seen = []
    for host, records in store.scan_queue():
        assert len(records) <= 5_000
        seen += [(host, record.key) for record in records]
        store.rescore({host: {record.key: record.key for record in records}})
    assert sorted(seen) == [*((HOST, key) for key in range(1, 6_000)), ("b.test", 1)]
    store.rescore({HOST: {0: 1e9, BIG: 1e9}, "unknown.test": {1: 1}})
    [lease] = sync(store, claim=1).leases
    assert keys(write(store, lease, refill=2).refills[HOST].queued) == [5_999, 5_998]
