"""A polite, fast, continuous and distributed web crawler built on Scrapy."""
