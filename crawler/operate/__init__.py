"""What operators see of a crawl, and how they steer it."""
