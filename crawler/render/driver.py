"""Keeps the death of Playwright's driver, which the pool recovers from, from showing as errors."""

import contextlib
import logging
from typing import Any


def drop_writes_once_dead(provider: Any) -> None:
    """uvloop raises on a write to a closed pipe, where Playwright counts on asyncio, which drops it.

    The pipe closes a moment before Playwright learns of the death. Then every unanswered call fails in the usual way.
    """
    try:
        connection = provider.playwright._impl_obj._connection
        send = connection.onmessage
    except AttributeError:  # a project's own provider, or a release that sends in another way
        return

    def send_if_open(message: dict[str, Any]) -> None:
        with contextlib.suppress(RuntimeError):
            send(message)

    connection.onmessage = send_if_open


def is_not_left_by_driver(record: logging.LogRecord) -> bool:
    """Playwright abandons its own tasks when its driver dies, and asyncio would report each as an error."""
    message = record.getMessage()
    is_abandoned = message.startswith("Task was destroyed") and "playwright/_impl" in message
    return not (is_abandoned or "Connection closed while reading from the driver" in message)
