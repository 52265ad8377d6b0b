"""Full-text search over the archive: one index partition for each worker's folder."""

from crawler.search.ranking import Hit, search

__all__ = ["Hit", "search"]
