"""Links into other parts go to their owners as files, and the files for this shard are taken in as they arrive."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from time import monotonic

from crawler.console import counted
from crawler.content.urls import host_of
from crawler.errors import CrawlError, InputError
from crawler.frontier.frontier import Frontier
from crawler.frontier.sharding.forwarding import Forwarding
from crawler.frontier.sharding.mail import Mail
from crawler.frontier.sharding.passing import HEADINGS, Passed, admit
from crawler.frontier.sharding.peers import Peers
from crawler.inputs.userfiles import read_lines
from crawler.model import Kind
from crawler.policy.shards import Shard
from crawler.store.batch import Batch

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 0.2
_POST_SECONDS = 5.0
_FILES_PER_LOOK = 20


class Exchange(Forwarding):
    """The mode in which shards send each other their links."""

    def __init__(self, frontier: Frontier, shard: Shard) -> None:
        config, self._output = frontier.config, frontier.output
        default = config.crawl_dir / f"{config.crawl_name.removesuffix(f'-shard{shard.number}')}-exchange"
        self._mail = Mail(shard, Path(shard.folder).expanduser() if shard.folder else default, config.folder / "spool")
        with self._plain_errors():
            self._mail.open(fresh=frontier.plan.fresh)
            self._mail.take_over_retired()
            self._peers = Peers(shard, self._mail, config.frontier_lease_seconds)
        self._posted_at = monotonic()
        super().__init__(frontier, shard)

    @contextlib.contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CrawlError(
                f"Cannot exchange links through {error.filename or self._mail.folder}: {error.strerror}. No link is "
                f"lost: mend that and {self._output.rerun}."
            ) from error

    def _keeps(self, kind: Kind) -> bool:
        return False

    def _destination(self, passed: Passed) -> int:
        return self._shard.owner(passed.url, host_of(passed.url))

    def _put_aside(self, rows: list[str], batch: Batch) -> None:
        with self._plain_errors():
            self._mail.write(rows)
        batch.tallies["shard/sent"] = len(rows)

    async def run(self) -> None:
        with self._plain_errors():
            while not await self._look() or self._frontier.clock.continuous:
                await asyncio.sleep(_LOOK_SECONDS)
        self._finish()

    async def _look(self) -> bool:
        """True if every shard that runs is done."""
        files = await asyncio.to_thread(lambda: sorted(self._mail.waiting_for(self._shard.number)))
        idle = self._is_idle and not files
        if self._mail.has_unposted and (idle or monotonic() - self._posted_at > _POST_SECONDS):
            # On the store's thread, which writes the spool.
            await self._frontier.call_store(lambda store: self._mail.post())
            self._posted_at = monotonic()
        await asyncio.to_thread(self._peers.say, idle=idle)
        if files:
            await self._take_in(files[:_FILES_PER_LOOK])
        done = await asyncio.to_thread(self._peers.are_done)
        return done and idle and self._is_idle

    async def _take_in(self, files: list[Path]) -> None:
        self._is_idle, taken = False, []
        for path in files:
            if (links := await asyncio.to_thread(_read, path)) is not None:
                taken.append(path)
                self._frontier.outbox.tallies["shard/received"] += len(links)
                for passed in links:
                    admit(self._frontier, passed)
        await self._frontier.stored()
        for path in taken:
            await asyncio.to_thread(path.unlink, missing_ok=True)

    async def close(self) -> list[str]:
        with self._plain_errors():
            await asyncio.to_thread(self._mail.post)
            await asyncio.to_thread(self._peers.leave)
            waiting = await asyncio.to_thread(self._mail.shards_with_mail)
        sent, received = (self._frontier.counts[f"shard/{way}"] for way in ("sent", "received"))
        lines = [f"Shard {self._shard} sent {counted(sent, 'link')} and took in {received:,}."]
        if waiting:
            lines.append(f"Links wait in {self._mail.folder} for shard {', '.join(map(str, waiting))}.")
        return lines


def _read(path: Path) -> list[Passed] | None:
    """None for a file that is gone, or that had to be set aside."""
    try:
        lines = read_lines(path)
        if next(lines, "") != HEADINGS:
            raise InputError(f"{path} does not begin with the headings that this release writes")
        links = list(map(Passed.from_row, lines))
    except InputError as error:
        # Another worker of this shard may have taken it.
        with contextlib.suppress(FileNotFoundError):
            logger.warning("%s. It is now %s.", error, path.rename(path.with_suffix(".unread")).name)
        return None
    if None in links:
        logger.warning("Skipping %s of %s", counted(links.count(None), "damaged row"), path)
    return list(filter(None, links))
