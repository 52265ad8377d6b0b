from collections import Counter

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.errors import InputError
from crawler.policy.recrawl import (
    History,
    Intervals,
    Visit,
    is_list_page,
    load_policy,
    plausible_lastmod,
    record,
    urgency,
)

HOUR, DAY = 3600.0, 86_400.0
LIMITS = Intervals(DAY, HOUR, 90 * DAY)


def visit(policy, history, changed, *, limits=LIMITS, elapsed=None, url="http://a.example/", site=None, **facts):
    """One visit as the crawler makes it, with everything stored and read back."""
    site = {} if site is None else site
    facts = {"new_links": 0, "importance": 1.0, "wasteful": False, **facts}
    elapsed = history.interval if elapsed is None else elapsed
    told = Visit(url, changed, elapsed, intervals=limits, site=site, **facts)
    record(history, told)
    history.interval = policy.plan(history, told)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(history), type=History) == history
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(site)) == site
    return history.interval


def page_that_changes(policy, every_days, visits=20, **facts):
    """A page watched daily."""
    history = History()
    for day in range(visits):
        visit(policy, history, day % every_days == 0 if day else None, elapsed=DAY, **facts)
    return history


@pytest.mark.parametrize(
    ("changes", "new_links", "intervals"),
    [
        ([False] * 4, 0, [2, 4, 8, 8, 8]),
        ([True] * 4, 0, [2, 1, 0.5, 0.5, 0.5]),
        ([True, False, False, True], 3, [2, 1, 2, 4, 2]),
        ([False, False, True, True, True, False], 3, [2, 4, 8, 4, 2, 0.5, 1]),
    ],
)
def test_adaptive_doubles_and_halves(changes, new_links, intervals):
    policy, history, limits = load_policy("adaptive"), History(), Intervals(2, 0.5, 8)
    planned = [visit(policy, history, changed, limits=limits, new_links=new_links) for changed in [None, *changes]]
    assert planned == intervals
    assert (history.visits, history.changes) == (len(intervals), sum(changes))


def test_a_list_page_is_recognised_and_forgotten():
    policy = load_policy("adaptive")
    history = page_that_changes(policy, 1, new_links=2)
    assert is_list_page(history)
    for _ in range(3):
        visit(policy, history, True)
    assert not is_list_page(history)


def test_important_pages_that_change_often_are_most_urgent():
    busy, quiet = History(HOUR, 10, 9), History(30 * DAY, 10, 0)
    assert 1 > urgency(busy, 5) > urgency(busy, 1) > urgency(quiet, 1) > urgency(quiet, 0.2) > 0
    assert 0 < urgency(History(), 1) < 1


@pytest.mark.parametrize(("age", "holds"), [(0, True), (-HOUR, True), (-3 * DAY, False), (1.7e9, False)])
def test_plausible_lastmod(age, holds):
    assert plausible_lastmod(1.7e9 - age, 1.7e9) is holds


def settle(budget, pages):
    """Three workers visit pages in turn, as (days between changes, facts). Returns the intervals and the totals."""
    workers = [load_policy("optimal", budget) for _ in range(3)]
    histories, totals = [History() for _ in pages], Counter()
    for day in range(25):
        for number, (history, (every_days, facts)) in enumerate(zip(histories, pages, strict=True)):
            worker = workers[(day + number) % 3]
            worker.use_totals(totals)
            visit(worker, history, day % every_days == 0 if day else None, elapsed=DAY, **facts)
            totals.update(worker.take_tallies())
    return histories, totals


@pytest.mark.parametrize("budget", [1, 10, 100])
def test_workers_meet_the_budget_together(budget):
    pages = [
        (every, {"limits": limits}) for every in (2, 4, 9, 50) for limits in (LIMITS, Intervals(DAY, 60, 20 * DAY))
    ]
    histories, totals = settle(budget, pages * 2)
    assert sum(DAY / history.interval for history in histories) == pytest.approx(budget, rel=0.1)
    assert len(totals) < 200


@pytest.mark.parametrize(("budget", "interval"), [(1e-6, LIMITS.maximum), (1e6, LIMITS.minimum)])
def test_the_limits_outrank_the_budget(budget, interval):
    assert page_that_changes(load_policy("optimal", budget), 3).interval == pytest.approx(interval)


def test_who_earns_more():
    pages = [(5, {"importance": 10.0}), (5, {}), (5, {"wasteful": True}), (99, {})]
    important, ordinary, spam, static = (history.interval for history in settle(4, pages)[0])
    assert important < ordinary < min(spam, static)


def test_a_page_that_cannot_be_kept_fresh_is_given_up():
    hopeless, *others = settle(0.5, [(1, {})] + [(12, {})] * 5)[0]
    assert hopeless.interval == pytest.approx(LIMITS.maximum)
    assert all(history.interval < 20 * DAY for history in others)


def test_a_forgotten_page_leaves_nothing_in_the_totals():
    policy = load_policy("optimal", 10)
    policy.forget(page_that_changes(policy, 3))
    assert all(abs(amount) < 1e-9 for amount in policy.take_tallies().values())


def test_a_new_page_starts_from_its_section():
    policy, site = load_policy("optimal", 10), {}
    for number in range(5):
        page_that_changes(policy, 2, url=f"http://a.example/news/{number}", site=site)
        page_that_changes(policy, 99, url=f"http://a.example/archive/{number}", site=site)
    news, archive = (
        visit(policy, History(), None, url=f"http://a.example/{s}/x", site=site) for s in ("news", "archive")
    )
    assert 2 * news < archive


def test_a_sites_memory_is_bounded():
    policy, site = load_policy("optimal", 10), {}
    for number in range(60):
        page_that_changes(policy, 2, visits=2, url=f"http://a.example/{chr(0x4E00 + number) * 99}/x", site=site)
    assert len(msgspec.msgpack.encode(site)) < 1500


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.floats(-1, 1e10), st.floats(0, 1e9)), max_size=30))
def test_any_history_gives_an_interval_within_the_limits(visits):
    policy, history, site = load_policy("optimal", 3), History(), {}
    for changed, elapsed, importance in [(None, 0, 1), *visits]:
        interval = visit(policy, history, changed, elapsed=elapsed, importance=importance, site=site)
        assert LIMITS.minimum <= interval <= LIMITS.maximum


def test_a_users_policy_loads_by_import_path(tmp_path, monkeypatch):
    (tmp_path / "weekly_policy.py").write_text("class Weekly:\n    def plan(self, history, visit): return 604800")
    monkeypatch.syspath_prepend(tmp_path)
    assert visit(load_policy("weekly_policy.Weekly", 5), History(), None) == 7 * DAY


@pytest.mark.parametrize(
    ("name", "budget", "cause"),
    [
        ("best", None, "adaptive, optimal"),
        ("optimal", None, "needs RECRAWL_BUDGET"),
        ("optimal", 0, "needs RECRAWL_BUDGET"),
        ("optimal", -1, "positive"),
        ("optimal", float("nan"), "positive"),
        ("no.such.Policy", None, "cannot import"),
        ("pathlib.Path", None, "plan"),
    ],
)
def test_bad_policies_are_refused(name, budget, cause):
    with pytest.raises(InputError, match=cause):
        load_policy(name, budget)
