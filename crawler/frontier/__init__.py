"""One worker's side of a crawl: the sites it has leased and what it owes the store."""
