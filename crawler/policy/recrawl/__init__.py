"""When a fetched page is visited again."""

from crawler.policy.recrawl.history import History, Intervals, Visit, is_list_page, plausible_lastmod, record, urgency
from crawler.policy.recrawl.loading import Policy, load_policy

__all__ = [
    "History",
    "Intervals",
    "Policy",
    "Visit",
    "is_list_page",
    "load_policy",
    "plausible_lastmod",
    "record",
    "urgency",
]
