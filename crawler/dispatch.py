"""Scrapy's signals at a fraction of their cost: several are sent for every page, and most have no receiver."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from pydispatch import dispatcher
from pydispatch.robustapply import robustApply
from scrapy import signals
from scrapy.signalmanager import SignalManager
from scrapy.utils.defer import ensure_awaitable

logger = logging.getLogger(__name__)

Results = list[tuple[Any, Any]]


class Dispatch:
    def __init__(self, manager: SignalManager) -> None:
        self._sender = manager.sender
        self._senders = (id(manager.sender), id(dispatcher.Any))
        self._send, self._send_async = manager.send_catch_log, manager.send_catch_log_async

    @classmethod
    def install(cls, manager: SignalManager) -> None:
        dispatch = cls(manager)
        vars(manager).update(send_catch_log=dispatch.send, send_catch_log_async=dispatch.send_async)

    def send(self, signal: Any, **arguments: Any) -> Results:
        for sender in self._senders:
            by_signal = dispatcher.connections.get(sender)
            if by_signal and (signal in by_signal or dispatcher.Any in by_signal):
                return self._send(signal, **arguments)
        return []

    def send_async(self, signal: Any, **arguments: Any) -> Awaitable[Results]:
        return (self._send_in_turn if signal is signals.item_scraped else self._send_async)(signal, **arguments)

    async def _send_in_turn(self, signal: Any, **arguments: Any) -> Results:
        """Scrapy starts a task for each receiver, though few are coroutines."""
        results: Results = []
        receiver: Callable[..., Any]
        for receiver in dispatcher.liveReceivers(dispatcher.getAllReceivers(self._sender, signal)):
            try:
                result = robustApply(receiver, signal=signal, sender=self._sender, **arguments)
                if result is not None and inspect.isawaitable(result):
                    result = await ensure_awaitable(result)
            except Exception as error:
                logger.exception("Error caught on signal handler: %r", receiver)
                result = error
            results.append((receiver, result))
        return results
