"""From the value of RECRAWL_POLICY to a policy."""

import math
from inspect import signature
from typing import Protocol

from crawler.errors import InputError
from crawler.policy.plugins import find_class
from crawler.policy.recrawl.adaptive import Adaptive
from crawler.policy.recrawl.history import History, Visit
from crawler.policy.recrawl.optimal import Optimal

POLICIES: dict[str, type] = {"adaptive": Adaptive, "optimal": Optimal}


class Policy(Protocol):
    """Plans when a page is visited again.

    A policy that needs crawl-wide figures may also have take_tallies, use_totals and forget, as Optimal does.
    """

    def plan(self, history: History, visit: Visit) -> float:
        """The seconds to the next visit."""


def load_policy(name: str, budget_per_day: float | None = None) -> Policy:
    """A class is given the budget if its constructor has a `budget_per_day` parameter. Zero is no budget."""
    cls = find_class("RECRAWL_POLICY", name, POLICIES, "plan")
    budget_per_day = budget_per_day or None
    if budget_per_day is not None and not 0 < budget_per_day < math.inf:
        raise InputError(f"RECRAWL_BUDGET must be a positive number of fetches per day, not {budget_per_day}")
    parameter = signature(cls).parameters.get("budget_per_day")
    if parameter and parameter.default is parameter.empty and budget_per_day is None:
        raise InputError(f"RECRAWL_POLICY={name} needs RECRAWL_BUDGET, the number of revisits per day")
    try:
        policy: Policy = cls(budget_per_day=budget_per_day) if parameter and budget_per_day else cls()
    except TypeError as error:
        raise InputError(f"RECRAWL_POLICY: cannot construct {name}: {error}") from error
    return policy
