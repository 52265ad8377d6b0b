"""JavaScript rendering. The crawler fetches, and Chromium, which has no network of its own, only runs the page."""
