"""Takes a worker's seeds to the store, a batch at a time."""

import contextlib
from collections.abc import Callable, Iterable
from itertools import islice

from crawler.config import Config
from crawler.content.urls import origin_of, split_credentials
from crawler.errors import StoreUnavailable
from crawler.frontier.commit.sync import Sync
from crawler.frontier.queue.seeding import seed_batch
from crawler.frontier.sites.site import Site
from crawler.frontier.state.control import Control, unread_seeds_key
from crawler.frontier.state.outbox import Outbox
from crawler.frontier.state.thread import StoreThread

_SEEDS_PER_BATCH = 5_000


class Seeder:
    """Queues seeds, and keeps the logins in their URLs out of the store."""

    def __init__(
        self, config: Config, control: Control, sites: dict[str, Site], outbox: Outbox, sync: Sync, thread: StoreThread
    ) -> None:
        self._config = config
        self._control = control
        self._sites = sites
        self._outbox = outbox
        self._sync = sync
        self._thread = thread
        self.credentials: dict[str, str] = {}  # by origin
        self.owns: Callable[[str], bool] | None = None

    async def add(self, urls: Iterable[str], *, force: bool = False, head_start: Callable[[], float] = float) -> None:
        """Returns once the store has them all. `head_start` gives each seed's extra score in turn."""
        remaining = iter(urls)
        while chunk := list(islice(remaining, _SEEDS_PER_BATCH)):
            for url, login in map(split_credentials, chunk):
                if login:
                    self.credentials[origin_of(url)] = login
            batch = seed_batch(chunk, self._config, self._control, force=force, owns=self.owns)
            for name, entries in batch.appends.items():
                self._outbox.appends[name] += entries
            for host, links in batch.links.items():
                for link in links:
                    link.score += head_start()
                    self._outbox.add(host, link)
                if site := self._sites.get(host):
                    site.queue.stale = True
            await self._sync.stored()

    async def finish(self, seed_file: str) -> None:
        """That file, if the seeds came from one, has been read to its end."""
        if seed_file:
            with contextlib.suppress(StoreUnavailable):  # the crawl then only asks for the file once more
                await self._thread.call(lambda store: store.set_meta({unread_seeds_key(seed_file): None}))
