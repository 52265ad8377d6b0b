"""Where a crawl's state lives: one contract, kept by SQLite and by Redis."""
