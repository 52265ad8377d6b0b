"""Takes the pages that arrive together through their work one step at a time.

The code for a whole page is more than a core's caches hold. The code for one step is not, so after the first page of
a group each step runs warm.
"""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextvars import Context, copy_context
from typing import NamedTuple

# A group's trees are all in memory at once, at about ten times this, and the event loop waits for the whole group.
_MAX_GROUP_BYTES = 2_500_000
# A reply that came while the others were being received needs two turns of the loop to get here.
_TURNS_TO_GATHER = 2
_DONE = object()


class _Work(NamedTuple):
    steps: Iterator[None]
    size_bytes: int
    context: Context  # its task's, for the tasks that its steps start
    done: asyncio.Future[None]


class Lockstep:
    def __init__(self) -> None:
        self._waiting: deque[_Work] = deque()

    def run(self, steps: Iterator[None], size_bytes: int) -> asyncio.Future[None]:
        """`steps` yields wherever other pages may catch up."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._gather, _TURNS_TO_GATHER)
        self._waiting.append(_Work(steps, size_bytes, copy_context(), done := loop.create_future()))
        return done

    def _gather(self, turns: int) -> None:
        if turns:
            asyncio.get_running_loop().call_soon(self._gather, turns - 1)
        else:
            self._run_group()

    def _run_group(self) -> None:
        group, size_bytes = [], 0
        while self._waiting and size_bytes < _MAX_GROUP_BYTES:
            group.append(self._waiting.popleft())
            size_bytes += group[-1].size_bytes
        group = [work for work in group if not work.done.cancelled()]
        while group:
            group = [work for work in group if _advance(work)]
        if self._waiting:
            # Behind this group's tasks, which let go of their trees.
            asyncio.get_running_loop().call_soon(self._run_group)


def _advance(work: _Work) -> bool:
    """False once the work has ended."""
    try:
        if work.context.run(next, work.steps, _DONE) is not _DONE:
            return True
        work.done.set_result(None)
    except Exception as error:
        work.done.set_exception(error)
    return False
