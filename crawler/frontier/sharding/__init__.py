"""What becomes of the links that lead out of a shard's part of the web."""
