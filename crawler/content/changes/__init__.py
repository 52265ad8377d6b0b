"""Whether a page has changed, and how."""
