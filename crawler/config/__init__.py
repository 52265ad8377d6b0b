"""Settings, validated once into frozen dataclasses."""

from crawler.config.crawl import Config
from crawler.config.site import SiteConfig

__all__ = ["Config", "SiteConfig"]
