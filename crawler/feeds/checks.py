"""Finds, before the crawl starts, the feeds that could not be written."""

import codecs
import io
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FileFeedStorage, apply_uri_params
from scrapy.settings import Settings
from scrapy.utils.conf import feed_complete_default_values_from_settings
from scrapy.utils.misc import build_from_crawler, load_object
from w3lib.url import file_uri_to_path

from crawler.errors import InputError

_CREDENTIALS = re.compile(r"(?<=://).*@")
_PLACEHOLDER = re.compile(r"%\((\w+)\)s")
_BATCH_PLACEHOLDER = re.compile(r"%\(batch_time\)s|%\(batch_id\)")


def without_credentials(uri: str) -> str:
    if "://" not in uri or uri.startswith("file:"):
        return uri
    return _CREDENTIALS.sub("", uri, count=1).partition("?")[0]


def configured_feeds(settings: Settings) -> dict[str, dict[str, Any]]:
    feeds = {str(settings["FEED_URI"]): {"format": settings["FEED_FORMAT"]}} if settings["FEED_URI"] else {}
    feeds.update((str(uri), options) for uri, options in settings.getdict("FEEDS").items())
    return {uri: feed_complete_default_values_from_settings(options, settings, uri) for uri, options in feeds.items()}


def check_feeds(crawler: Crawler) -> None:
    """Creates nothing and changes nothing."""
    for uri, options in configured_feeds(crawler.settings).items():
        try:
            _check_exporter(crawler, options)
            _check_placeholders(crawler, uri, options)
            _check_storage(crawler, uri, options)
        except Exception as error:  # Exporters and storages may be anyone's, and raise anything.
            cause = str(error).replace(uri, without_credentials(uri))
            raise InputError(f"Cannot write the feed {without_credentials(uri)}: {cause}") from error


def check_appending(settings: Settings, spider: Spider | None) -> None:
    """Scrapy would write a second document after the first."""
    for template, options in configured_feeds(settings).items():
        uri = _PLACEHOLDER.sub(lambda found: str(getattr(spider, found[1], found[0])), template)
        path = Path(file_uri_to_path(uri) if uri.startswith("file:") else uri)
        is_added_to = not options.get("overwrite") and path.is_file() and path.stat().st_size
        if is_added_to and options["format"] in ("json", "xml") and not uri.startswith("/dev/"):
            raise InputError(
                f"Adding to {uri} would leave it invalid {options['format'].upper()}: name another file, or use .jsonl"
            )


def _component(settings: Settings, setting: str, kind: str, name: str | None) -> Any:
    known = {key: path for key, path in settings.getwithbase(setting).items() if path is not None}
    if name not in known:
        problem = f"unknown {kind} {name!r}" if name else f"it has no {kind}"
        raise InputError(f"{problem} (use one of {', '.join(sorted(key for key in known if key))})")
    return load_object(known[name])


def _check_exporter(crawler: Crawler, options: dict[str, Any]) -> None:
    codecs.lookup(options["encoding"] or "utf-8")
    for plugin in options.get("postprocessing", ()):
        load_object(plugin)
    build_from_crawler(
        _component(crawler.settings, "FEED_EXPORTERS", "format", options.get("format")),
        crawler,
        io.BytesIO(),
        fields_to_export=options["fields"],
        encoding=options["encoding"],
        indent=options["indent"],
        **options["item_export_kwargs"],
    )


def _check_placeholders(crawler: Crawler, uri: str, options: dict[str, Any]) -> None:
    if options["batch_item_count"] and not _BATCH_PLACEHOLDER.search(uri):
        raise InputError("a feed in batches needs %(batch_id)d or %(batch_time)s in its name")
    if crawler.spider is None or options["uri_params"]:
        return
    try:
        apply_uri_params(uri, dict.fromkeys([*dir(crawler.spider), "time", "batch_time", "batch_id"], 0))
    except KeyError as error:
        raise InputError(f"the spider has no attribute {error}") from error


def _check_storage(crawler: Crawler, uri: str, options: dict[str, Any]) -> None:
    storage_class = _component(crawler.settings, "FEED_STORAGES", "scheme", urlparse(uri).scheme)
    storage = build_from_crawler(storage_class, crawler, uri, feed_options=options)
    if not isinstance(storage, FileFeedStorage):
        return
    path = Path(storage.path)
    if path.is_dir():
        raise InputError("it is a folder")
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if nearest != path and not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"no permission to write to {nearest}")
