"""Several workers on one machine, under one supervisor."""
