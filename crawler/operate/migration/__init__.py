"""Bringing a scrapy-redis crawl over."""
