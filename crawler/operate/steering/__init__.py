"""What changes a stored crawl from outside: pauses, blocks, seeds and a new order."""
