"""Gives each worker feeds of its own."""

from typing import Any
from urllib.parse import urlparse

from crawler.feeds.checks import Feeds
from crawler.feeds.resuming import ENDING
from crawler.feeds.storage import is_in_lines

PLACEHOLDER = "%(worker)s"


def is_stream(uri: str) -> bool:
    return uri.startswith(("stdout:", "/dev/", "/proc/")) and uri != "/dev/null" and not uri.startswith("/dev/shm/")


def own_feeds(feeds: Feeds, number: int, life: int) -> Feeds:
    """`life` counts from 1. After a restart a worker appends where that is possible, and begins a new file if not."""
    own = {}
    for uri, options in feeds.items():
        if life == 1:
            own[_labelled(uri, str(number))] = options
        elif _can_append(uri, options):
            own[_labelled(uri, str(number))] = options | {"overwrite": False}
        else:
            own[_labelled(uri, f"{number}-{life}")] = options
    return own


def _can_append(uri: str, options: dict[str, Any]) -> bool:
    return is_in_lines(options) and not options.get("batch_item_count") and urlparse(uri).scheme in ("", "file")


def _labelled(uri: str, label: str) -> str:
    if is_stream(uri) or uri == "/dev/null":
        return uri
    if PLACEHOLDER in uri:
        return uri.replace(PLACEHOLDER, label)
    return ENDING.sub(lambda ending: f"-{label}{ending[0]}", uri, count=1)
