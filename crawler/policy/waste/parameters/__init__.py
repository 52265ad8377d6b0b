"""Learns which parts of a site's URLs make no difference to the page, such as session IDs."""
