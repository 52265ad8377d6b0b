"""Starts the workers, restarts those that die, and stops them all together. It holds no part of the crawl."""

import contextlib
import multiprocessing
import os
import signal
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from time import monotonic

from crawler.extensions.summary import Ending
from crawler.frontier.state.losses import LossReport
from crawler.operate.workers.child import Message, Role

# A worker that stops with one of these has said why, and another try would end the same way.
REFUSED, FAILED = 2, 3

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LOOK_SECONDS = 0.1
_FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.5, 30.0
_STEADY_SECONDS = 60.0  # a life of this length forgives the earlier deaths
_MAX_DEATHS = 10
_MAX_DEATHS_BEFORE_JOINING = 3


@dataclass(eq=False)
class _Running:
    """A worker's process, with the supervisor's ends of its pipes."""

    process: BaseProcess
    orders: Connection
    reports: Connection
    began: float
    latest: Ending | None = None
    has_ended: bool = False


@dataclass(eq=False)
class _Place:
    """One of the workers, across its restarts."""

    number: int
    lives: int = 0  # that got as far as joining the crawl
    deaths: int = 0  # in a row
    start_at: float | None = 0.0
    running: _Running | None = None
    endings: list[Ending] = field(default_factory=list)


class Supervisor:
    """Keeps a number of workers running until the crawl ends."""

    def __init__(self, count: int, work: Callable[[Role], int], say: Callable[[str], None]) -> None:
        self._places = [_Place(number) for number in range(1, count + 1)]
        self._work, self._say = work, say
        self._began = monotonic()
        self._signals = 0
        self._last: Ending | None = None  # of the worker that ended last, and so saw the most of the crawl
        self.restarts = 0
        self.status = 0

    def run(self) -> Ending | None:
        """Returns the workers' endings as one, unless none of them ended well."""
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:
                signal.signal(number, self._on_signal)
        while any(place.running or place.start_at is not None for place in self._places):
            self._start_due()
            pipes = [each.reports for each in self._running() if not each.reports.closed]
            wait([*pipes, *(each.process.sentinel for each in self._running())], _LOOK_SECONDS)
            for place in self._places:
                self._attend(place)
            if self._signals:
                self._stop(force=self._signals > 1)
        return self._combined()

    def _on_signal(self, *_: object) -> None:
        self._signals += 1

    def _running(self) -> list[_Running]:
        return [place.running for place in self._places if place.running]

    def _start_due(self) -> None:
        # The first goes ahead: it alone may start the crawl over, and bad arguments are refused once.
        for place in self._places if self._places[0].lives else self._places[:1]:
            if place.start_at is not None and place.start_at <= monotonic():
                place.start_at, place.running = None, self._start(place)

    def _start(self, place: _Place) -> _Running:
        # Forked, so that a worker need not import everything again.
        context = multiprocessing.get_context("fork")
        (their_orders, orders), (reports, their_reports) = context.Pipe(False), context.Pipe(False)
        leads = not self._places[0].lives
        role = Role(place.number, len(self._places), place.lives + 1, leads, their_orders, their_reports)
        process = context.Process(target=self._become_worker, args=(role, [orders, reports]))
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        their_orders.close()
        their_reports.close()
        return _Running(process, orders, reports, monotonic())

    def _become_worker(self, role: Role, supervisors_ends: list[Connection]) -> None:
        # Out of the terminal's reach, so that Ctrl-C comes once, from the supervisor.
        os.setsid()
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        for end in [*supervisors_ends, *(end for each in self._running() for end in (each.orders, each.reports))]:
            end.close()
        sys.exit(self._work(role))

    def _release_if_all_joined(self) -> None:
        if all(place.lives or not (place.running or place.start_at is not None) for place in self._places):
            for each in self._running():
                with contextlib.suppress(OSError):
                    each.orders.send(True)

    def _attend(self, place: _Place) -> None:
        if (running := place.running) is None:
            return
        status = running.process.exitcode  # first, so that its last report is read below
        try:
            while not running.reports.closed and running.reports.poll():
                self._hear(place, running, running.reports.recv())
        except (EOFError, OSError):
            running.reports.close()
        if status is not None:
            place.running = None
            place.endings += filter(None, [running.latest])
            running.orders.close()
            running.reports.close()
            _kill_group(running.process)  # a browser, say
            self._after_exit(place, running, status)
            self._release_if_all_joined()

    def _hear(self, place: _Place, running: _Running, report: Message) -> None:
        stage, running.latest = report
        if stage == "joined":
            place.lives += 1
            self._release_if_all_joined()
        elif stage == "ended":
            running.has_ended, self._last = True, running.latest

    def _after_exit(self, place: _Place, running: _Running, status: int) -> None:
        reason = running.latest.reason if running.latest and running.has_ended else ""
        # Its arguments were accepted before, so what keeps it out now, such as Redis being down, may pass.
        may_pass = place.lives and not running.latest
        if reason and reason != "memusage_exceeded":
            if reason == "finished":
                self._cancel_starts()
        elif status in (REFUSED, FAILED) and not may_pass:
            self.status = self.status or (REFUSED if status == REFUSED else 1)
            self._stop()
        elif not (self._signals or self.status or (self._last and self._last.reason == "finished")):
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            self._restart(place, running, "went over MEMUSAGE_LIMIT_MB" if reason else how)

    def _restart(self, place: _Place, running: _Running, how: str) -> None:
        place.deaths = 1 if monotonic() - running.began > _STEADY_SECONDS else place.deaths + 1
        if place.deaths >= (_MAX_DEATHS if place.lives else _MAX_DEATHS_BEFORE_JOINING):
            self._say(f"Worker {place.number} {how}. That makes {place.deaths} times in a row, so all are stopping.")
            self.status = 1
            self._stop()
            return
        pause = min(_MAX_BACKOFF_SECONDS, _FIRST_BACKOFF_SECONDS * 2 ** (place.deaths - 1))
        self._say(f"Worker {place.number} {how}; restarting it in {pause:g} s.")
        place.start_at = monotonic() + pause
        self.restarts += 1

    def _cancel_starts(self) -> None:
        for place in self._places:
            place.start_at = None

    def _stop(self, *, force: bool = False) -> None:
        self._cancel_starts()
        for each in self._running():
            each.orders.close()
            if force:
                self.status = self.status or 1
                _kill_group(each.process)

    def _combined(self) -> Ending | None:
        if self._last is None:
            return None
        endings = [ending for place in self._places for ending in place.endings]
        return replace(
            self._last,
            reason="error" if self.status and not self._signals else self._last.reason,
            seconds=monotonic() - self._began,
            counts=sum((ending.counts for ending in endings), Counter()),
            has_items=any(ending.has_items for ending in endings),
            losses=reduce(LossReport.merged, (ending.losses for ending in endings), LossReport()),
            feeds=list(dict.fromkeys(path for ending in endings for path in ending.feeds)),
        )


def _kill_group(process: BaseProcess) -> None:
    assert process.pid
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
