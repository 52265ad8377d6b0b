"""The detectors that the settings of a site ask for."""

from functools import lru_cache

from crawler.config import SiteConfig
from crawler.policy.waste.site import Detectors


@lru_cache(maxsize=1024)
def detectors_of(config: SiteConfig) -> Detectors:
    return Detectors(
        session_ids=config.session_id_detection,
        url_limits=config.url_limits,
        low_yield=config.low_yield_detection,
        soft_404=config.soft_404_detection,
        spam=config.spam_detection,
        mirrors=config.mirror_detection,
        max_url_length=config.urllength_limit or 1 << 30,
        keep_parameters=frozenset(config.keep_parameters),
        drop_parameters=frozenset(config.drop_parameters),
    )
