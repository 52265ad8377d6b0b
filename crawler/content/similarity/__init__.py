"""Shingles and MinHash signatures, by which texts are compared."""
