"""Takes the pages that arrive together through their reading one step at a time.

The code for a whole page is more than a core's caches hold. The code for one step is not, so after the first page of
a group each step runs warm.
"""

import asyncio
from collections import deque
from collections.abc import Generator
from contextvars import Context, copy_context
from time import monotonic
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

# A group's trees are all in memory at once, at about ten times this.
_MAX_GROUP_BYTES = 2_500_000
_MAX_BUSY_SECONDS = 0.25  # then the event loop has its turn, so that leases are renewed
# A reply that came while the others were being received needs two rounds of the loop to get here.
_ROUNDS_TO_GATHER = 2


class _Work(NamedTuple):
    steps: Generator[None, None, Any]
    size_bytes: int
    context: Context  # its task's, for the tasks that its steps start
    result: asyncio.Future[Any]


_waiting: dict[asyncio.AbstractEventLoop, deque[_Work]] = {}


def in_step(steps: Generator[None, None, T], size_bytes: int) -> asyncio.Future[T]:
    """What `steps` returns. It yields wherever other pages may catch up."""
    loop = asyncio.get_running_loop()
    if loop not in _waiting:
        _waiting[loop] = deque()
        loop.call_soon(_gather, loop, _ROUNDS_TO_GATHER)
    result = loop.create_future()
    _waiting[loop].append(_Work(steps, size_bytes, copy_context(), result))
    return result


def _gather(loop: asyncio.AbstractEventLoop, rounds: int) -> None:
    if rounds:
        loop.call_soon(_gather, loop, rounds - 1)
        return
    waiting, group, size_bytes = _waiting[loop], [], 0
    while waiting and size_bytes < _MAX_GROUP_BYTES:
        group.append(waiting.popleft())
        size_bytes += group[-1].size_bytes
    _run(loop, deque(group))


def _run(loop: asyncio.AbstractEventLoop, group: deque[_Work]) -> None:
    until = monotonic() + _MAX_BUSY_SECONDS
    while group and monotonic() < until:
        work = group.popleft()
        if not work.result.cancelled() and _advance(work):
            group.append(work)
    if group:
        loop.call_soon(_run, loop, group)
    elif _waiting[loop]:
        # Behind this group's callbacks, which let go of their trees.
        loop.call_soon(_gather, loop, _ROUNDS_TO_GATHER)
    else:
        del _waiting[loop]


def _advance(work: _Work) -> bool:
    """False once the work has ended."""
    try:
        work.context.run(next, work.steps)
    except StopIteration as end:
        work.result.set_result(end.value)
    except Exception as error:
        work.result.set_exception(error)
    else:
        return True
    return False
