"""Detectors of fetches that a crawl is better off without: traps, session IDs, soft 404s, spam and mirrors."""

from crawler.policy.waste.judge import SiteJudge, judge_url
from crawler.policy.waste.verdicts import Detectors, Findings, Note, Verdict

__all__ = ["Detectors", "Findings", "Note", "SiteJudge", "Verdict", "judge_url"]
