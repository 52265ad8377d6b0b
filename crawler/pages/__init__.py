"""A page and its site's state in, values out: traps, change, near-duplicates and the item."""
