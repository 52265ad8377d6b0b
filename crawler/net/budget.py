"""One budget for the bytes of all the large replies that a worker holds."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

MAX_HELD_BYTES = 64 * 1024 * 1024
# A reply up to this size never waits, so that a few large ones cannot hold up a crawl.
SMALL_BYTES = 256 * 1024


@dataclass(slots=True, eq=False)
class Share:
    """What one visit holds, from its first byte until its outcome is committed."""

    size_bytes: int = 0
    resume: Callable[[], None] | None = None  # set while its socket is not read
    is_awaited: bool = False  # a visit that holds some of the budget may be waiting for its slot
    paused_at: float = 0.0
    earlier_pauses_seconds: float = 0.0

    @property
    def paused_seconds(self) -> float:
        """This time is ours, and counts neither toward the timeout nor as the server's."""
        return self.earlier_pauses_seconds + (monotonic() - self.paused_at if self.resume else 0.0)


class ReplyBudget:
    """Stops reading large replies while the budget is spent. The oldest always goes on, so some reply always ends."""

    def __init__(self) -> None:
        self._large: dict[Share, None] = {}  # oldest first
        self.held_bytes = 0

    def hold(self, share: Share, size_bytes: int) -> None:
        """Set what a visit holds. Less than before may let others go on."""
        counted = size_bytes if size_bytes > SMALL_BYTES else 0
        if counted == share.size_bytes:
            return
        has_shrunk = counted < share.size_bytes
        self.held_bytes += counted - share.size_bytes
        share.size_bytes = counted
        if counted:
            self._large.setdefault(share)
        else:
            del self._large[share]
        if has_shrunk:
            for each in list(self._large):
                self._resume_if_free(each)

    def hurry(self, share: Share) -> None:
        """Read this reply to its end, whatever the budget."""
        share.is_awaited = True
        self._resume_if_free(share)

    def _resume_if_free(self, share: Share) -> None:
        resume = share.resume
        if resume and not self.must_pause(share):
            self.end_pause(share)
            resume()

    def must_pause(self, share: Share) -> bool:
        may_wait = share in self._large and not share.is_awaited and share is not next(iter(self._large))
        return may_wait and self.held_bytes > MAX_HELD_BYTES

    @staticmethod
    def pause(share: Share, resume: Callable[[], None]) -> None:
        if share.resume is None:
            share.resume, share.paused_at = resume, monotonic()

    @staticmethod
    def end_pause(share: Share) -> None:
        share.earlier_pauses_seconds, share.resume = share.paused_seconds, None
