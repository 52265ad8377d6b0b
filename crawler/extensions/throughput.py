"""A worker's rate of work: of late, for its report, and over time, as notes in the store."""

from collections import deque
from time import monotonic

from msgspec.structs import asdict

from crawler.frontier.state.activity import THROUGHPUT_NOTES, THROUGHPUT_STEPS_SECONDS, Sample
from crawler.frontier.state.outbox import Outbox

_RATE_SECONDS = 10.0
# A slow crawl's rate is taken over enough pages to be steady, or over this long.
_STEADY_PAGES, _SLOW_RATE_SECONDS = 10, 120.0


class Throughput:
    """Samples the worker's tallies before each batch."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._samples = {step: Sample(0) for step in THROUGHPUT_STEPS_SECONDS}
        self._pages = 0
        self._marks = deque([(monotonic(), 0)])  # times, with the pages done by then

    def take(self, store_now: float, *, last: bool) -> None:
        """Call before each batch, while its tallies are still in the outbox."""
        pages, failures, size = (int(self._outbox.tallies.get(name, 0)) for name in ("pages", "failures", "bytes"))
        for step, sample in self._samples.items():
            if (at := int(store_now) // step * step) != sample.at:
                sample = self._next_sample(step, at)
            sample.pages += pages
            sample.failures += failures
            sample.bytes += size
            if last:
                self._next_sample(step, at)
        self._mark(pages + failures)

    def _next_sample(self, step: int, at: int) -> Sample:
        ended = self._samples[step]
        if ended.pages or ended.failures or ended.bytes:
            self._outbox.note(f"{THROUGHPUT_NOTES}{step}", **asdict(ended))
        self._samples[step] = Sample(at)
        return self._samples[step]

    def _mark(self, pages: int) -> None:
        now, marks = monotonic(), self._marks
        self._pages += pages
        if now - marks[-1][0] >= 1:
            marks.append((now, self._pages))
        while len(marks) > 1:
            age, since = now - marks[1][0], self._pages - marks[1][1]
            if age < (_RATE_SECONDS if since >= _STEADY_PAGES else _SLOW_RATE_SECONDS):
                break
            marks.popleft()

    def rest(self) -> None:
        """Time spent paused or without work says nothing about the rate after it."""
        self._marks = deque([(monotonic(), self._pages)])

    @property
    def pages_per_second(self) -> float:
        since, pages = self._marks[0]
        return (self._pages - pages) / max(monotonic() - since, 1.0)
