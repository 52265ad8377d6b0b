"""Spends a budget of fetches where they keep the most important pages fresh for longest.

A fetch has a price, in seconds of freshness. Each page is visited as often as is worth that price, so a page
that changes too fast to keep fresh is left at the longest interval. The crawl-wide totals hold the fetches per day
that all pages would ask for at each of a fixed list of prices. From those every worker finds the same price,
the one at which the budget is just spent, with no master and no list of pages.
"""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

from crawler.policy.recrawl.history import DAY_SECONDS, History, Visit, is_list_page
from crawler.policy.recrawl.rates import estimate, prior_for, teach_site

Curve = NDArray[np.float64]

WASTEFUL_WEIGHT = 0.1
LIST_PAGE_WEIGHT = 4.0
MIN_WEIGHT, MAX_WEIGHT = 1e-3, 1e4

# Stored totals and memos depend on these prices and on _demand(). Change VERSION with either.
VERSION = 1
_LOG_PRICES = np.arange(-24.0, 28.0, 0.5)
_TOTAL_NAMES = [f"demand.{VERSION}.{index}" for index in range(len(_LOG_PRICES))]
_SPREAD_STEP = 0.125
_LOG_CHANGES = np.arange(-16.0, 8.0, 0.125)


@cache
def _log_gains(spread_steps: int) -> Curve:
    """What one more fetch adds to the time spent fresh, by the length of the interval. Both in units of 1 / rate."""
    deviations = np.linspace(-2.5, 2.5, 21)
    odds = np.exp(-0.5 * deviations**2)
    rates = np.exp(deviations * spread_steps * _SPREAD_STEP)
    changes = np.outer(np.exp(_LOG_CHANGES), rates)
    gains = (-np.expm1(-changes) - changes * np.exp(-changes)) / rates
    return np.asarray(np.log(gains @ odds / odds.sum()))


def _demand(log_rate: float, spread_steps: float, weight: float, minimum: float, maximum: float) -> Curve:
    """The fetches per day that a page is worth at each price."""
    wanted_gains = _LOG_PRICES + (log_rate - math.log(weight))
    log_changes = np.interp(wanted_gains, _log_gains(int(spread_steps)), _LOG_CHANGES, left=-60.0, right=60.0)
    intervals: Curve = np.minimum(np.maximum(np.exp(log_changes - log_rate), minimum), maximum)
    return DAY_SECONDS / intervals


class Optimal:
    """The recrawl policy that shares a daily budget of fetches among all pages."""

    def __init__(self, budget_per_day: float) -> None:
        self.budget_per_day = budget_per_day
        self._totals = np.zeros(len(_LOG_PRICES))  # includes this worker's tallies
        self._tallies = np.zeros(len(_LOG_PRICES))

    def plan(self, history: History, visit: Visit) -> float:
        prior = prior_for(visit)
        rate = estimate(history, prior)
        if visit.changed is not None:
            teach_site(visit, prior, rate)
        weight = visit.importance
        if visit.wasteful:
            weight *= WASTEFUL_WEIGHT
        elif is_list_page(history):
            weight *= LIST_PAGE_WEIGHT
        weight = min(max(weight, MIN_WEIGHT), MAX_WEIGHT)
        limits = visit.intervals
        terms = [rate.mean, round(rate.spread / _SPREAD_STEP), weight, limits.minimum, limits.maximum]
        demand = _demand(*terms)
        self.forget(history)
        history.memo = [VERSION, *terms]
        self._tally(demand)
        return limits.clamp(DAY_SECONDS / self._at_price(demand))

    def forget(self, history: History) -> None:
        """Give back the share of the budget of a page that will not be visited again."""
        if len(history.memo) == 6 and history.memo[0] == VERSION:
            self._tally(-_demand(*history.memo[1:]))
        history.memo = []

    def take_tallies(self) -> dict[str, float]:
        """What to add to the crawl-wide totals since the last call."""
        tallies = {name: amount for name, amount in zip(_TOTAL_NAMES, self._tallies.tolist(), strict=True) if amount}
        self._tallies.fill(0)
        return tallies

    def use_totals(self, totals: Mapping[str, float]) -> None:
        self._totals = np.array([totals.get(name, 0.0) for name in _TOTAL_NAMES]) + self._tallies

    def _tally(self, demand: Curve) -> None:
        self._tallies += demand
        self._totals += demand

    def _at_price(self, demand: Curve) -> float:
        """A page's demand at the price where the total meets the budget. The page's limits outrank the budget."""
        affordable = self._totals <= self.budget_per_day
        index = int(affordable.argmax())
        if index == 0:
            return float(demand[0 if affordable[0] else -1])
        over, under = self._totals[index - 1 : index + 1]
        step = (over - self.budget_per_day) / (over - under)
        return float((1 - step) * demand[index - 1] + step * demand[index])
