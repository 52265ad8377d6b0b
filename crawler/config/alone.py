"""Settings for a component that runs in a project without the add-on."""

from collections.abc import Iterable

from scrapy.settings import BaseSettings, Settings

from crawler.config.crawl import Config
from crawler.config.defaults import apply_defaults


def read_alone(settings: BaseSettings, names: Iterable[str]) -> Config:
    """Our defaults, with the project's values for these names only: the others are no business of the component."""
    own = Settings({name: settings[name] for name in names if name in settings})
    apply_defaults(own, "alone")
    return Config.from_settings(own)
