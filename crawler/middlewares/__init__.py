"""Downloader and spider middlewares: thin adapters between Scrapy and the frontier."""
