"""A domain's share of a broad crawl, after IRLbot. Subdomains are free to make; registered domains cost money."""

BASE_SHARE_PAGES = 1000
PAGES_PER_LINKING_DOMAIN = 500


def rounds_over_share(domain_pages: int, linking_domains: int) -> int:
    """How many times a registered domain has used up its share. Its sites wait behind those with fewer rounds."""
    return max(domain_pages, 0) // (BASE_SHARE_PAGES + PAGES_PER_LINKING_DOMAIN * max(linking_domains, 0))
