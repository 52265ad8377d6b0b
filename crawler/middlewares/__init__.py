"""Downloader middlewares: thin adapters between Scrapy and the frontier."""
