"""Scrapy's downloader without its slots, since the gate has already decided when a request may go."""

from crawler.downloader.chain import Downloader

__all__ = ["Downloader"]
