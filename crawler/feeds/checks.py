"""Finds, before the crawl starts, the feeds that could not be written."""

import codecs
import io
import os
import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlparse

from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FileFeedStorage, apply_uri_params
from scrapy.settings import Settings
from scrapy.utils.conf import feed_complete_default_values_from_settings
from scrapy.utils.misc import build_from_crawler, load_object

from crawler.errors import InputError
from crawler.feeds.claims import Claim, Claims, FeedInUse
from crawler.feeds.storage import is_in_lines, is_regular

_CREDENTIALS = re.compile(r"(?<=://).*@")
TIME_PLACEHOLDER = re.compile(r"%\((batch_)?time\)")
_BATCH_PLACEHOLDER = re.compile(r"%\(batch_time\)s|%\(batch_id\)")
_SHARING = "Runs can share only JSON Lines and CSV, and only with -o."
_DOCUMENTS = ("json", "xml")

Feeds = dict[str, dict[str, Any]]


def without_credentials(uri: str) -> str:
    if "://" not in uri or uri.startswith("file:"):
        return uri
    return _CREDENTIALS.sub("", uri, count=1).partition("?")[0]


def configured_feeds(settings: Settings) -> Feeds:
    feeds = {str(settings["FEED_URI"]): {"format": settings["FEED_FORMAT"]}} if settings["FEED_URI"] else {}
    feeds.update((str(uri), options) for uri, options in settings.getdict("FEEDS").items())
    return {uri: feed_complete_default_values_from_settings(options, settings, uri) for uri, options in feeds.items()}


class ReusedFile(NamedTuple):
    """A feed's file that the same command would write to again."""

    path: Path
    format: str
    overwrite: bool


def check_feeds(crawler: Crawler, feeds: Feeds) -> list[ReusedFile]:
    """Raise InputError for a feed that cannot work, where Scrapy would crawl on without any. Changes nothing."""
    reused = []
    for uri, options in feeds.items():
        try:
            _check_exporter(crawler, options)
            if options["batch_item_count"] and not _BATCH_PLACEHOLDER.search(uri):
                raise InputError("a feed in batches needs %(batch_id)d or %(batch_time)s in its name")
            if path := local_path(crawler, uri, options):
                _check_writable(path)
        except Exception as error:  # Exporters and storages may be anyone's, and raise anything.
            cause = str(error).replace(uri, without_credentials(uri))
            raise InputError(f"Cannot write the feed {without_credentials(uri)}: {cause}") from error
        if path and is_regular(path) and not TIME_PLACEHOLDER.search(uri):
            reused.append(ReusedFile(path, options["format"], bool(options.get("overwrite"))))
    return reused


def claim_feeds(crawler: Crawler, feeds: Feeds, later_feeds: Feeds | None = None) -> None:
    """Raise InputError for a feed that a live run is writing. `later_feeds` are for others to claim."""
    claims, seen = Claims.of(crawler), set()
    try:
        for uri, options in (feeds | (later_feeds or {})).items():
            path = local_path(crawler, uri, options)
            if not path or not is_regular(path) or TIME_PLACEHOLDER.search(uri):
                continue
            if options["uri_params"] and "%(" in uri:
                continue  # its name is known only when it is opened
            if path.resolve() in seen:
                raise InputError(f"Two feeds would be written to {path}: give each a file of its own")
            seen.add(path.resolve())
            is_shared = is_in_lines(options) and not options.get("overwrite")
            if uri in feeds:
                claims.take(path, is_shared=is_shared)
            else:
                Claim(path, is_shared=is_shared).release()
    except FeedInUse as error:
        raise InputError(f"Cannot write the feed {path}: {error.strerror}. {_SHARING}") from None


def check_appending(files: list[ReusedFile]) -> None:
    """Scrapy would write a second document after the first."""
    for path, kind, overwrite in files:
        if kind in _DOCUMENTS and not overwrite and path.exists() and path.stat().st_size:
            raise InputError(
                f"Adding to {path} would leave it invalid {kind.upper()}: name another file, or use .jsonl"
            )


def can_run_again(files: list[ReusedFile], *, keeps_earlier_items: bool = False) -> bool:
    """False if a second run would empty a feed, or add to a JSON or XML document."""
    return all(keeps_earlier_items if file.overwrite else file.format not in _DOCUMENTS for file in files)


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


def local_path(crawler: Crawler, uri: str, options: dict[str, Any]) -> Path | None:
    """The feed's first file, or None if it is not on this machine."""
    storage_class = _component(crawler.settings, "FEED_STORAGES", "scheme", urlparse(uri).scheme)
    storage = build_from_crawler(storage_class, crawler, uri, feed_options=options)
    is_local = isinstance(storage, FileFeedStorage)
    name = fill_placeholders(crawler, storage.path if is_local else uri, options)
    return Path(name) if is_local else None


def fill_placeholders(crawler: Crawler, name: str, options: dict[str, Any]) -> str:
    spider = crawler.spider
    if spider is None:
        return name
    values = {key: getattr(spider, key, 0) for key in dir(spider) if f"%({key})" in name}
    try:
        return apply_uri_params(name, values | {"time": 0, "batch_time": 0, "batch_id": 1})
    except KeyError as error:
        if options["uri_params"]:  # It may supply the value, but is the user's, and may count its calls.
            return name
        raise InputError(f"the spider has no attribute {error}") from error


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise InputError("it is a folder")
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if nearest != path and not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"no permission to write to {nearest}")
