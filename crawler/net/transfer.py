"""Waits for an upload that blocks a thread, without letting a silent server hold up Ctrl-C."""

import asyncio
import threading
from collections.abc import Callable
from time import monotonic

STOPPING_PATIENCE_SECONDS = 5.0
_SLOW_SECONDS = 2.0
_LOOK_SECONDS = 0.02


async def wait_while_it_moves(
    thread: threading.Thread,
    progress: Callable[[], int],
    *,
    patience_seconds: float,
    is_stopping: Callable[[], bool],
    on_slow: Callable[[], None],
) -> bool:
    """False if `progress` stood still for too long. The thread must be a daemon, since it is then left behind."""
    began = moved_at = monotonic()
    seen, is_slow = progress(), False
    while thread.is_alive():
        now, latest = monotonic(), progress()
        if latest != seen:
            seen, moved_at = latest, now
        if not is_slow and now - began > _SLOW_SECONDS:
            is_slow = True
            on_slow()
        if now - moved_at > (STOPPING_PATIENCE_SECONDS if is_stopping() else patience_seconds):
            return False
        await asyncio.sleep(_LOOK_SECONDS)
    return True
