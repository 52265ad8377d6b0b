"""Registered domains, from the copy of the public suffix list that tldextract ships."""

from collections.abc import Callable
from functools import cache, lru_cache


@lru_cache(maxsize=32_768)
def registered_domain(host: str) -> str:
    """The name that someone registered: example.co.uk for www.example.co.uk. An IP address is its own."""
    host = host.removesuffix(".")
    labels = host.split(".")
    # Two labels are a registered domain or a suffix, and either stands for itself.
    if len(labels) <= 2 or labels[-1].isdigit() or ":" in host:
        return host
    # The list's own default rule makes an unknown last label a suffix.
    suffix_labels = _suffix_finder()(host).count(".") + 1
    return ".".join(labels[-suffix_labels - 1 :])


@cache
def _suffix_finder() -> Callable[[str], str]:
    from tldextract import TLDExtract

    extract = TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)
    return lambda host: extract(host).suffix
