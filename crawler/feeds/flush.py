"""Tells whether every item exported so far is safe, which Scrapy's feed extension keeps to itself."""

import logging
from collections.abc import Coroutine
from pathlib import Path
from typing import IO, Any
from weakref import WeakSet

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter, FeedSlot, FileFeedStorage, StdoutFeedStorage
from scrapy.extensions.postprocessing import PostProcessingManager
from scrapy.utils.defer import ensure_awaitable

from crawler.feeds.checks import configured_feeds, without_credentials
from crawler.feeds.claims import FeedInUse
from crawler.feeds.remote import KeptUntilStored, NotUploaded
from crawler.feeds.storage import FeedLost, fate_of, is_in_lines, sync_file

logger = logging.getLogger(__name__)

_MAX_REMEMBERED_PLACES = 20

# A signal, with the `error`: an item could not be written, although its feed is sound. Scrapy only logs that.
export_failed = object()


class FeedNotStored(OSError):
    """A remote feed failed after its pages had been taken for delivered."""


class FeedFlusher:
    """Flushes the feeds and notices their failures. Build it before the first item, and keep a reference to it."""

    def __init__(self, crawler: Crawler, exporter: FeedExporter | None = None) -> None:
        """`exporter` is for writing feeds without a crawl, where there are no extensions."""
        self._crawler = crawler
        self._exporter: FeedExporter | None = None
        self._closing: list[FeedSlot] = []  # Scrapy forgets a full batch at once, but closes it later.
        self._closed: WeakSet[FeedSlot] = WeakSet()
        self._closed_uris: list[str] = []
        self._moved_uris: set[str] = set()
        self.final_names: dict[str, str] = {}  # of the feeds whose items end up in another file
        self._failure: OSError | None = None
        if exporter:
            self._step_in(exporter)
        else:
            crawler.signals.connect(self._watch, signals.spider_opened)
            self._watch()

    def flush(self) -> None:
        """Push local and stdout feeds to the OS. Raises OSError from the first failure of any feed onwards."""
        for slot, file in self._open_files():
            try:
                file.flush()
                self._check_in_place(slot, file)
            except OSError as error:
                self._fail(error, slot.uri)
        if self._failure:
            raise type(self._failure)(*self._failure.args)

    def _check_in_place(self, slot: FeedSlot, file: IO[bytes]) -> None:
        """The OS would go on taking writes to a deleted file."""
        fate = fate_of(file, Path(slot.storage.path)) if isinstance(slot.storage, FileFeedStorage) else None
        if fate == "moved" and slot.uri not in self._moved_uris:
            self._moved_uris.add(slot.uri)
            logger.warning("The feed %s was moved while in use. Its items go on to the moved file.", slot.uri)
        elif fate and fate != "moved":
            self._fail(FeedLost(f"The feed {slot.uri} was {fate} while in use, and its items with it"), slot.uri)

    def sync(self) -> None:
        """Make what was flushed survive a power cut. Any thread may call this."""
        for slot, file in self._open_files():
            try:
                sync_file(file)
            except OSError as error:
                self._fail(error, slot.uri)
                raise

    def paths(self) -> list[str]:
        slots = [slot for slot in self._slots() if slot.itemcount or slot.batch_id == 1]
        uris = self._closed_uris + [slot.uri for slot in slots] or list(configured_feeds(self._crawler.settings))
        return list(dict.fromkeys(without_credentials(self.final_names.get(uri, uri)) for uri in uris))

    def unfinished(self) -> list[str]:
        """A line for each feed that has items, and is of use only once it is closed."""
        lines = []
        for slot in dict.fromkeys(self._slots()):
            is_local = isinstance(slot.storage, FileFeedStorage | StdoutFeedStorage)
            if slot.itemcount and slot not in self._closed and not (is_local and is_in_lines(slot.feed_options)):
                storage, feed = slot.storage, without_credentials(slot.uri)
                kept = f" What was written of it is in {storage.kept}." if isinstance(storage, KeptUntilStored) else ""
                lines.append(f"The feed {feed} is incomplete; `scrapy export` rebuilds it from the archive.{kept}")
        return lines

    def _slots(self) -> list[FeedSlot]:
        return self._closing + self._exporter.slots if self._exporter else []

    def _open_files(self) -> list[tuple[FeedSlot, IO[bytes]]]:
        files = []
        for slot in self._slots():
            file: Any = slot.file
            if isinstance(file, PostProcessingManager):
                file = file.file
            if isinstance(slot.storage, FileFeedStorage | StdoutFeedStorage) and file is not None and not file.closed:
                files.append((slot, file))
        return files

    def _fail(self, error: Exception, uri: str | None) -> None:
        feed = f"the feed {without_credentials(uri)}" if uri else "a feed"
        failure: OSError
        if isinstance(error, FeedLost | FeedNotStored):
            failure = error
        elif isinstance(error, FeedInUse):
            failure = OSError(error.errno, f"Another run is writing {feed}")
        elif isinstance(error, OSError) and error.errno:
            failure = OSError(error.errno, f"{error.strerror}, writing {feed}")
        else:
            failure = OSError(f"Could not store {feed}: {type(error).__name__}")
        self._failure = self._failure or failure

    def _not_stored(self, error: Exception, uri: str) -> FeedNotStored:
        problem = f"Could not store the feed {without_credentials(uri)}"
        if isinstance(error, NotUploaded):
            return FeedNotStored(f"{problem}: {error}")
        # Another storage's message may hold a password.
        return FeedNotStored(f"{problem}: {type(error).__name__}. `scrapy export` rebuilds it from the archive")

    def _watch(self) -> None:
        if self._exporter:
            return
        try:
            exporter = self._crawler.get_extension(FeedExporter)
        except RuntimeError:
            return  # The extensions are still being built.
        if exporter:
            self._step_in(exporter)

    def _step_in(self, exporter: FeedExporter) -> None:
        """Between Scrapy and the places where it logs a feed's failure and goes on."""
        self._exporter = exporter
        self._scrapy_item_scraped = exporter.item_scraped
        self._scrapy_close_slot = exporter._close_slot
        self._crawler.signals.disconnect(exporter.item_scraped, signals.item_scraped)
        self._crawler.signals.connect(self._item_scraped, signals.item_scraped)
        vars(exporter).update(item_scraped=self._item_scraped, _close_slot=self._begin_closing)

    def _item_scraped(self, item: Any, spider: Spider) -> None:
        try:
            self._scrapy_item_scraped(item, spider)
        except OSError as error:
            first_failure = self._failure is None
            self._fail(error, str(error.filename) if error.filename else None)
            if first_failure and error.errno is None:
                raise  # Only a traceback can explain this one.
        except Exception as error:
            self._crawler.signals.send_catch_log(export_failed, error=error)
            raise

    def _begin_closing(self, slot: FeedSlot, spider: Spider) -> Coroutine[Any, Any, None]:
        self._closing.append(slot)
        return self._close(slot, spider)

    async def _close(self, slot: FeedSlot, spider: Spider) -> None:
        store = slot.storage.store

        async def watched_store(file: IO[bytes]) -> None:
            try:
                if isinstance(slot.storage, FileFeedStorage | StdoutFeedStorage) and not file.closed:
                    file.flush()
                    self._check_in_place(slot, file)
                await ensure_awaitable(store(file))
            except Exception as error:
                is_local = isinstance(slot.storage, FileFeedStorage | StdoutFeedStorage)
                self._fail(error if is_local else self._not_stored(error, slot.uri), slot.uri)
                raise

        vars(slot.storage)["store"] = watched_store
        try:
            await self._scrapy_close_slot(slot, spider)
        except Exception as error:
            self._fail(error, slot.uri)
        finally:
            self._closing.remove(slot)
            self._closed.add(slot)
            if slot.file is not None and len(self._closed_uris) < _MAX_REMEMBERED_PLACES:
                self._closed_uris.append(slot.uri)
