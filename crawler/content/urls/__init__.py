"""URLs: parsing, keys, registered domains and session IDs."""

from crawler.content.urls.domains import registered_domain
from crawler.content.urls.parsing import (
    decode_url,
    hash_key,
    host_of,
    is_media,
    normalise,
    origin_of,
    parse_url,
    resolve,
    split_credentials,
    target_of,
)

__all__ = [
    "decode_url",
    "hash_key",
    "host_of",
    "is_media",
    "normalise",
    "origin_of",
    "parse_url",
    "registered_domain",
    "resolve",
    "split_credentials",
    "target_of",
]
