"""What a worker knows of the whole crawl, what it owes the store, and the forms in which that is stored."""
