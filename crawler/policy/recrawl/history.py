"""What is remembered of a page's visits, whichever policy plans them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

DAY_SECONDS = 86_400.0
# Pages change their habits, so each change leaves this much weight on what was seen before it.
MEMORY = 0.95
LINK_MEMORY = 0.75
# Reached by new links on three visits running; never by one or two.
LIST_PAGE_YIELD = 0.5
EARLIEST_LASTMOD = 788_918_400.0  # 1995: anything older is a default such as the epoch


@dataclass(frozen=True, slots=True)
class Intervals:
    """The first, shortest and longest time between visits to a page, in seconds."""

    initial: float
    minimum: float
    maximum: float

    def clamp(self, seconds: float) -> float:
        return min(max(seconds, self.minimum), self.maximum)


class History(msgspec.Struct, array_like=True, omit_defaults=True):
    """What a page's visits have shown so far. Stored by position: add fields only at the end, with defaults."""

    interval: float = 0.0  # the seconds last planned
    visits: int = 0
    changes: int = 0
    link_yield: float = 0.0  # the recent share of visits that found new links
    # The evidence for the change rate, in which older visits weigh less.
    quiet_seconds: float = 0.0  # time in which the page did not change
    recent_changes: float = 0.0
    change_gap_seconds: float = 0.0  # geometric mean of the gaps in which it did
    memo: list[float] = []  # the policy's own notes


@dataclass(slots=True)
class Visit:
    """A successful fetch, as a policy sees it."""

    url: str
    changed: bool | None  # None on the first visit
    elapsed: float  # seconds since the last successful visit
    new_links: int
    importance: float  # 1 is ordinary
    wasteful: bool  # spam or a duplicate
    intervals: Intervals
    site: dict[str, Any] = field(default_factory=dict)  # stored with the site; a policy may keep a little here


def record(history: History, visit: Visit) -> None:
    """Count a visit. Comes before the policy's plan()."""
    history.visits += 1
    if visit.changed is None:
        return
    found_links = 1.0 if visit.changed and visit.new_links > 0 else 0.0
    history.link_yield = LINK_MEMORY * history.link_yield + (1 - LINK_MEMORY) * found_links
    elapsed = max(visit.elapsed, 0.001)
    if not visit.changed:
        history.quiet_seconds += elapsed
        return
    history.changes += 1
    history.quiet_seconds *= MEMORY
    history.recent_changes = MEMORY * history.recent_changes + 1
    gap = history.change_gap_seconds or elapsed
    history.change_gap_seconds = gap * (elapsed / gap) ** (1 / history.recent_changes)


def is_list_page(history: History) -> bool:
    """Whether the page keeps yielding new links, as a news front does."""
    return history.link_yield >= LIST_PAGE_YIELD


def urgency(history: History, importance: float) -> float:
    """From 0 to 1: among due pages, the important ones that change often go first."""
    chance_of_change = (history.changes + 0.5) / max(history.visits, history.changes + 1)
    changes_per_day = chance_of_change * DAY_SECONDS / (history.interval or DAY_SECONDS)
    value = max(importance, 0.0) * math.sqrt(changes_per_day) * (1 + 3 * history.link_yield)
    return value / (1 + value)


def plausible_lastmod(lastmod: float, now: float) -> bool:
    """A day's grace allows for dates written without their time zone."""
    return EARLIEST_LASTMOD <= lastmod <= now + DAY_SECONDS


def stamped_on_request(lastmods: Sequence[float | None], fetched_at: float) -> bool:
    """Some sitemaps date every page with the moment at which they are asked for."""
    return len(lastmods) >= 10 and all(each and abs(each - fetched_at) < 3 for each in lastmods)
