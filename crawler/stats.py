"""Scrapy's stats collector, without the check for deprecated arguments that it makes at every attribute look-up."""

from scrapy.statscollectors import MemoryStatsCollector


class Stats(MemoryStatsCollector):
    __getattribute__ = object.__getattribute__
