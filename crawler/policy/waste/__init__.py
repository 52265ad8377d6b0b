"""Detectors of fetches that a crawl is better off without."""

from crawler.policy.waste.per_site import detectors_of
from crawler.policy.waste.site import Detectors, Findings, Note, SiteJudge, Verdict, judge_url

__all__ = ["Detectors", "Findings", "Note", "SiteJudge", "Verdict", "detectors_of", "judge_url"]
