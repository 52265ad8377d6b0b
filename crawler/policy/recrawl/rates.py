"""Estimates how often a page changes, from its own visits and from similar pages on its site.

A visit shows only whether a page changed, not how often. The likelihood is Cho and Garcia-Molina's for that case;
a prior keeps the estimate finite for a page that has always, or never, been seen to change.
"""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from crawler.policy.recrawl.history import History, Visit

# Natural logarithms of changes per second: from one in centuries to many a second.
_LOG_RATES = np.arange(-25.0, 4.0, 0.25)
_RATES = np.exp(_LOG_RATES)

UNKNOWN_SPREAD = 2.5
# However alike its neighbours are, a page may be the exception.
MIN_PRIOR_SPREAD = 1.2
MAX_SECTIONS = 12
# A site's estimate moves by at least about one part in this many with each visit.
SITE_MEMORY_VISITS = 200
SITE_KEY = "rates.1"
WHOLE_SITE = ""
_NUMBER = re.compile(r"\d+")


class Rate(NamedTuple):
    """The mean and standard deviation of the logarithm of a page's changes per second."""

    mean: float
    spread: float


def estimate(history: History, prior: Rate) -> Rate:
    log_odds = -0.5 * ((_LOG_RATES - prior.mean) / prior.spread) ** 2 - _RATES * history.quiet_seconds
    if history.recent_changes:
        log_odds += history.recent_changes * np.log(-np.expm1(-_RATES * history.change_gap_seconds))
    odds = np.exp(log_odds - log_odds.max())
    odds /= odds.sum()
    mean = float(odds @ _LOG_RATES)
    return Rate(mean, math.sqrt(odds @ (_LOG_RATES - mean) ** 2))


def section_of(url: str) -> str:
    """Pages are similar if they share their first directory, numbers aside, and their depth."""
    segments = url.partition("?")[0].rstrip("/").split("/")[3:]
    directory = _NUMBER.sub("0", segments[0][:24]) if len(segments) > 1 else ""
    return f"{directory}/{min(len(segments), 4)}"


def prior_for(visit: Visit) -> Rate:
    sections = visit.site.get(SITE_KEY, {})
    if known := sections.get(section_of(visit.url)) or sections.get(WHOLE_SITE):
        return Rate(known[0], max(math.sqrt(known[1]), MIN_PRIOR_SPREAD))
    return Rate(-0.5 * math.log(visit.intervals.initial * visit.intervals.maximum), UNKNOWN_SPREAD)


def teach_site(visit: Visit, prior: Rate, rate: Rate) -> None:
    """Move the running mean and variance of the page's section, and of its site, toward the page's own."""
    sections: dict[str, Any] = visit.site.setdefault(SITE_KEY, {})
    # Weighing by time makes each page count the same, however often it is visited.
    weight = max(visit.elapsed, 0.001)
    for name in WHOLE_SITE, section_of(visit.url):
        if name not in sections and len(sections) > MAX_SECTIONS:
            del sections[min(sections.keys() - {WHOLE_SITE}, key=lambda other: (sections[other][2], other))]
        mean, variance, seconds = sections.get(name) or (prior.mean, prior.spread**2, 2 * weight)
        seconds = seconds * (1 - 1 / SITE_MEMORY_VISITS) + weight
        step, distance = weight / seconds, rate.mean - mean
        variance = (1 - step) * (variance + step * distance**2) + step * rate.spread**2
        sections[name] = [mean + step * distance, variance, seconds]
