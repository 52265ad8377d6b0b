"""Runs extraction in child processes, so that what crashes or never ends costs only itself."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from multiprocessing.connection import Pipe
from typing import Any

import msgspec

from crawler.errors import CrawlError
from crawler.extract.steps import Step, Subject

MAX_PROCESSES = min(4, os.cpu_count() or 1)

# The path is handed over because under scrapyd this package is in an egg that only the parent knows of.
_START = "import sys; sys.path[:] = sys.argv[3:]; from crawler.extract.steps import serve; serve(*sys.argv[1:3])"
_TIME_SIGNALS = (-signal.SIGPROF, -signal.SIGALRM)


class _SandboxProcess:
    """A child that runs steps, with the pipes that talk to it and tie its life to ours."""

    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        # Nothing is written to this one. The kernel ends the child when it closes, even if the parent was killed.
        self._lifeline, their_lifeline = Pipe()
        with theirs, their_lifeline:
            shared = (theirs.fileno(), their_lifeline.fileno())
            self.process = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, shared), *map(os.path.abspath, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=shared,
                start_new_session=True,  # Ctrl-C is for the parent, which still has pages to finish
            )

    def end(self) -> int:
        self.process.kill()
        self.connection.close()
        self._lifeline.close()
        return self.process.wait()


class Sandbox:
    """Runs extraction steps in a small pool of child processes, with limits on time and memory.

    Safe to share between threads. A process is started only when all the others are busy.
    """

    def __init__(self) -> None:
        self._idle: queue.LifoQueue[_SandboxProcess | None] = queue.LifoQueue()
        for _ in range(MAX_PROCESSES):
            self._idle.put(None)
        self._children: set[_SandboxProcess] = set()
        self._lock = threading.Lock()
        self._closed = False

    def run(self, subject: Subject, steps: Sequence[Step]) -> list[tuple[Any, str | None]]:
        """Blocks. For each step, its value, or None and why it has none."""
        results: list[tuple[Any, str | None]] = []
        child, retried = self._idle.get(), -1
        try:
            while len(results) < len(steps):
                child = child or self._start()
                try:
                    child.connection.send_bytes(msgspec.msgpack.encode((subject, steps[len(results) :])))
                    while len(results) < len(steps):
                        value, problem = json.loads(child.connection.recv_bytes(), parse_constant=lambda name: None)
                        results.append((value, problem))
                except (EOFError, OSError):
                    status, child = self._end(child), None
                    if status in _TIME_SIGNALS:
                        results.append((None, f"it took over {steps[len(results)].cpu_seconds:.0f} s"))
                    elif retried == len(results):
                        results.append((None, f"its process died with status {status}"))
                    else:
                        # An earlier page, or someone else's signal, may be to blame.
                        retried = len(results)
        except OSError as error:
            results += [(None, f"no process could be started: {error.strerror}")] * (len(steps) - len(results))
        finally:
            self._idle.put(child)
        return results

    def _start(self) -> _SandboxProcess:
        with self._lock:
            if self._closed:
                raise CrawlError("Extraction has been stopped")
            child = _SandboxProcess()
            self._children.add(child)
            return child

    def _end(self, child: _SandboxProcess) -> int:
        with self._lock:
            self._children.discard(child)
        return child.end()

    def close(self) -> None:
        """A `run` that is under way raises CrawlError."""
        with self._lock:
            self._closed = True
            for child in self._children:
                child.process.kill()
                child.process.wait()
