"""Throughput over time, from the workers' samples to the columns of a chart."""

import math
import time
from typing import NamedTuple

import msgspec

from crawler.frontier.state.activity import THROUGHPUT_NOTES, Sample
from crawler.store.base import MAX_NOTES, Store


class Span(NamedTuple):
    """A period that the chart can show, and how finely it is sampled."""

    label: str
    seconds: int
    step: int  # of the samples that it is drawn from
    time_format: str


SPANS = {
    "recent": Span("15 minutes", 900, 1, "%H:%M:%S"),
    "day": Span("24 hours", 86_400, 60, "%H:%M"),
    "month": Span("30 days", 30 * 86_400, 3600, "%b %d %H:%M"),
}
TICKS = 4
_MAX_COLUMNS, _MIN_COLUMNS = 120, 24
_PAGES_PER_COLUMN = 3  # fewer would draw a slow crawl as a comb
_REPORTING_SECONDS = 1  # a worker sends a sample just after its step has ended


class Column(NamedTuple):
    """One bar of the chart: the mean rates over its interval."""

    time: str
    pages: float  # a second, as are the next two
    failures: float
    bytes: float


class Chart(NamedTuple):
    """The bars and axis labels from which the template draws throughput."""

    span: str
    columns: list[Column]
    top: float
    times: list[str]
    zone: str


def read_chart(store: Store, span_name: str | None, *, live: bool) -> Chart:
    """It ends now if the crawl is `live`, and else with the last work. Without a span, it shows the whole crawl."""
    span_name = span_name or _span_of_whole_crawl(store)
    span = SPANS[span_name]
    samples = _samples(store, span)
    if not samples:
        return Chart(span_name, [], 0.0, [], "")
    times = [sample.at for sample in samples]
    end = int(store.now() - _REPORTING_SECONDS) // span.step * span.step if live else max(times) + span.step
    # Where the oldest notes were dropped, some workers' part of the first step may be missing.
    first_whole = min(times) + span.step if len(samples) >= MAX_NOTES else min(times)
    start = max(end - span.seconds, first_whole)
    samples = [sample for sample in samples if start <= sample.at < end]
    steps, pages = max(1, (end - start) // span.step), sum(sample.pages for sample in samples)
    wanted = min(_MAX_COLUMNS, max(_MIN_COLUMNS, pages // _PAGES_PER_COLUMN))
    width = math.ceil(steps / wanted) * span.step
    count = max(_MIN_COLUMNS, math.ceil(steps * span.step / width / TICKS) * TICKS)
    start = end - count * width

    def label(moment: float) -> str:
        return time.strftime(span.time_format, time.localtime(moment))

    sums = [Sample(start + n * width) for n in range(count)]
    for sample in samples:
        total = sums[(sample.at - start) // width]
        total.pages += sample.pages
        total.failures += sample.failures
        total.bytes += sample.bytes
    columns = [Column(label(s.at), s.pages / width, s.failures / width, s.bytes / width) for s in sums]
    top = _round_up(max(column.pages + column.failures for column in columns))
    ticks = [label(start + (end - start) * n / TICKS) for n in range(TICKS + 1)]
    return Chart(span_name, columns, top, ticks, time.strftime("%Z"))


def _samples(store: Store, span: Span) -> list[Sample]:
    decode = msgspec.json.Decoder(Sample).decode
    return list(map(decode, store.notes(f"{THROUGHPUT_NOTES}{span.step}")))


def _span_of_whole_crawl(store: Store) -> str:
    *shorter, longest = SPANS
    for name in shorter:
        times = [sample.at for sample in _samples(store, SPANS[name])]
        if len(times) < MAX_NOTES and max(times, default=0) - min(times, default=0) < SPANS[name].seconds:
            return name
    return longest


def _round_up(value: float) -> float:
    """To a number whose half is round too."""
    power = 10.0 ** math.floor(math.log10(value or 1))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= value)
