"""URLs on their way into the queue and out of it."""
