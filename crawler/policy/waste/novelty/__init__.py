"""Whether a page shows any text that is new to its site."""
