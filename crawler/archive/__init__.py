"""The WARC archive: the log from which feeds, the link graph and the search index can be rebuilt."""
