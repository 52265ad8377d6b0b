"""A polite, fast, continuous and distributed web crawler built on Scrapy."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crawler.addon import Addon

__all__ = ["Addon"]


def __getattr__(name: str) -> object:
    # On demand, so that the pure modules can be imported without Scrapy.
    if name != "Addon":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from crawler.addon import Addon

    return Addon
