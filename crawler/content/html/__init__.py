"""Parses a page, once, into its text, links and metadata."""
