"""Feed exports that are fast, safe to open, and whole after a crash."""
