"""HTTP, DNS and the guard on private addresses."""
