"""Detectors of fetches that a crawl is better off without. `site` is the way in."""
