"""Keeps a run that resumes from overwriting the feeds that hold its job's earlier items."""

import hashlib
import logging
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlparse

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter

from crawler.console import say
from crawler.feeds.checks import TIME_PLACEHOLDER, Feeds, fill_placeholders, local_path, without_credentials
from crawler.feeds.exporters import CsvExporter
from crawler.feeds.flush import FeedFlusher
from crawler.feeds.storage import is_in_lines, is_regular, sync_file

logger = logging.getLogger(__name__)

# The last extension of a name, with that of its compression, and a URL's query.
ENDING = re.compile(r"(?<=[^/])(?:\.[A-Za-z0-9]+)?(?:\.(?:gz|bz2|xz|lzma|zst))?(?:\?[^/]*)?$")

_JSON_START, _JSON_END, _EMPTY_JSON = b"[\n", b"\n]", b"[\n\n]"


def feed_keys(crawler: Crawler, feeds: Feeds) -> list[str]:
    """What a store remembers these feeds by."""
    return [key for uri, options in feeds.items() for key in _keys(crawler, uri, options)]


def keep_earlier_items(crawler: Crawler, flusher: FeedFlusher, earlier_runs: Mapping[str, int]) -> None:
    """Call before the feeds are opened. `earlier_runs` says, by key, how many runs of the job have written a feed."""
    exporter = crawler.get_extension(FeedExporter)
    if exporter is None or not earlier_runs:
        return
    for uri, options in list(exporter.feeds.items()):
        runs = max((earlier_runs.get(key, 0) for key in _keys(crawler, uri, options)), default=0)
        path = local_path(crawler, uri, options)
        if not runs or not _would_wipe(uri, options, path):
            continue
        kept = f"{path or without_credentials(uri)} holds this job's earlier items"
        if path and is_in_lines(options) and _can_continue(exporter, options):
            exporter.feeds[uri] = options | {"overwrite": False}
            say(crawler.settings, f"{kept}, so this run adds to it.")
            continue
        part_uri = ENDING.sub(rf".part{runs + 1}\g<0>", uri, count=1)
        exporter.feeds[part_uri] = exporter.feeds.pop(uri)
        exporter.filters[part_uri] = exporter.filters.pop(uri)
        part = local_path(crawler, part_uri, options)
        plan = f"this run writes {part or without_credentials(part_uri)}"
        if path and part and _is_one_json_file(options) and _is_whole_json(path):
            _join_at_close(crawler, path, part)
            flusher.final_names[fill_placeholders(crawler, part_uri, options)] = str(path)
            plan += ", and moves those items into it at the end"
        say(crawler.settings, f"{kept}, so {plan}.")


def _keys(crawler: Crawler, uri: str, options: dict[str, Any]) -> list[str]:
    if TIME_PLACEHOLDER.search(uri):
        return []
    if path := local_path(crawler, uri, options):
        # Both, since the project may be moved, or the command run from another folder.
        names = {os.path.realpath(path), os.path.relpath(path)}
    else:
        names = {without_credentials(fill_placeholders(crawler, uri, options))}
    return [hashlib.sha256(os.fsencode(name)).hexdigest()[:12] for name in sorted(names)]


def _would_wipe(uri: str, options: dict[str, Any], path: Path | None) -> bool:
    if path:
        return bool(options.get("overwrite") and is_regular(path) and path.exists() and path.stat().st_size)
    scheme = urlparse(uri).scheme
    if scheme in ("s3", "gs"):  # they cannot append
        return True
    return scheme != "stdout" and bool(options.get("overwrite", scheme in ("ftp", "ftps")))


def _can_continue(exporter: FeedExporter, options: dict[str, Any]) -> bool:
    """Another CSV exporter than ours would write its header again, perhaps with the columns in another order."""
    return options["format"] != "csv" or issubclass(exporter.exporters["csv"], CsvExporter)


def _is_one_json_file(options: dict[str, Any]) -> bool:
    is_plain = not (options.get("postprocessing") or options["batch_item_count"])
    return options["format"] == "json" and is_plain and options["indent"] is not None


def _is_whole_json(path: Path) -> bool:
    """A run that was killed leaves its list open."""
    try:
        with path.open("rb") as file:
            start = file.read(len(_JSON_START))
            file.seek(-len(_JSON_END), os.SEEK_END)
            return (start, file.read()) == (_JSON_START, _JSON_END)
    except OSError:
        return False


def _join_at_close(crawler: Crawler, path: Path, part: Path) -> None:
    crawler.signals.connect(lambda: _join_json(path, part), signals.feed_exporter_closed, weak=False)


def _join_json(path: Path, part: Path) -> None:
    """By way of a copy, so that a crash leaves both files as they were."""
    if not (_is_whole_json(path) and _is_whole_json(part)):
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name}.joined")
    try:
        if part.stat().st_size > len(_EMPTY_JSON):
            shutil.copy(path, draft)
            with draft.open("r+b") as joined, part.open("rb") as later:
                _add_list(joined, later)
            draft.replace(path)
        part.unlink()
    except OSError as error:
        draft.unlink(missing_ok=True)
        logger.warning("Could not add to %s: %s. This run's items are in %s.", path, error.strerror, part)


def _add_list(joined: IO[bytes], later: IO[bytes]) -> None:
    if joined.seek(-len(_JSON_END), os.SEEK_END) > len(_JSON_START):
        joined.write(b",\n")
    later.seek(len(_JSON_START))
    shutil.copyfileobj(later, joined)
    joined.flush()
    sync_file(joined)
