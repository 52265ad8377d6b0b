"""Takes each request through Scrapy's parts, and decides how its visit ended."""
