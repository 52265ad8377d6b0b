"""Spots a misspelled `-s NAME=`, which Scrapy takes without a word: a site would get a delay that was not meant."""

from collections.abc import Iterator
from difflib import get_close_matches

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from crawler.config.defaults import OUR_SETTINGS, REDIS_SETTINGS
from crawler.config.sentinels import SENTINEL_SETTINGS

_LIKENESS = 0.9


def misspelled_settings(settings: BaseSettings) -> Iterator[str]:
    """Only near misses, since any component may have settings of its own."""
    known = {*OUR_SETTINGS, *REDIS_SETTINGS, *SENTINEL_SETTINGS, *filter(str.isupper, vars(default_settings))}
    for name in map(str, settings):
        is_unknown = name not in known and settings.getpriority(name) == SETTINGS_PRIORITIES["cmdline"]
        if is_unknown and (near := get_close_matches(name.upper(), known, 1, _LIKENESS)):
            yield f"-s {name}= is no setting of this crawler or of Scrapy; did you mean {near[0]}?"
