"""Looks into what a crawl has stored, without the cost of starting a process."""

import json
from contextlib import closing

from scrapy.settings import Settings

from crawler.archive.reader import archive_files, read_captures
from crawler.config import Config
from crawler.config.defaults import apply_defaults
from crawler.content.urls import host_of
from crawler.frontier.state.stored import unpack_past
from crawler.policy.waste import Detectors, judge_url
from crawler.store.opening import open_store


def settings_of(cli):
    settings = Settings({"CRAWL_DIR": str(cli.folder / "crawl")} | cli.settings)
    apply_defaults(settings, "web")
    return settings


def config_of(cli):
    return Config.from_settings(settings_of(cli))


def store_of(cli):
    return closing(open_store(config_of(cli), settings_of(cli)))


def record_of(cli, url):
    with store_of(cli) as store:
        return store.lookup(host_of(url), judge_url(url, Detectors()).key)


def past_of(cli, url):
    return unpack_past(record_of(cli, url).history)


def findings_of(cli):
    """Each as its host and its kind."""
    with store_of(cli) as store:
        return {(note["host"], note["kind"]) for note in map(json.loads, store.notes("findings"))}


def captures_of(cli):
    return [capture for path in archive_files(config_of(cli).archive_folder) for capture, *_ in read_captures(path)]
