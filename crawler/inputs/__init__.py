"""The files that users write: seeds and tables."""
