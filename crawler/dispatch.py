"""Scrapy's signals at a fraction of their cost: several are sent for every page, and most have no receiver."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from functools import cache
from types import CodeType, MethodType
from typing import Any

from pydispatch import dispatcher
from pydispatch.robustapply import robustApply
from scrapy import signals
from scrapy.signalmanager import SignalManager
from scrapy.utils.defer import ensure_awaitable
from twisted.python.failure import Failure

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

    def _receivers(self, signal: Any) -> list[Callable[..., Any]]:
        found: list[Any] = []
        for sender in self._senders:
            if by_signal := dispatcher.connections.get(sender):
                found += by_signal.get(signal, ())
                found += by_signal.get(dispatcher.Any, ())
        return list(dict.fromkeys(dispatcher.liveReceivers(found))) if found else found

    def send(self, signal: Any, **arguments: Any) -> Results:
        if not (receivers := self._receivers(signal)):
            return []
        if signal is not signals.response_received:
            return self._send(signal, **arguments)
        results: Results = []
        arguments.update(signal=signal, sender=self._sender)
        for receiver in receivers:
            try:
                results.append((receiver, _call(receiver, arguments)))
            except Exception:
                logger.exception("Error caught on signal handler: %r", receiver)
                results.append((receiver, Failure()))  # type: ignore[no-untyped-call]
        return results

    def send_async(self, signal: Any, **arguments: Any) -> Awaitable[Results]:
        return (self._send_in_turn if signal is signals.item_scraped else self._send_async)(signal, **arguments)

    async def _send_in_turn(self, signal: Any, **arguments: Any) -> Results:
        """Scrapy starts a task for each receiver, though few are coroutines."""
        results: Results = []
        arguments.update(signal=signal, sender=self._sender)
        for receiver in self._receivers(signal):
            try:
                result = _call(receiver, arguments)
                if result is not None and inspect.isawaitable(result):
                    result = await ensure_awaitable(result)
            except Exception as error:
                logger.exception("Error caught on signal handler: %r", receiver)
                result = error
            results.append((receiver, result))
        return results


def _call(receiver: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """With those of the arguments that it takes."""
    code = getattr(receiver, "__code__", None)
    if code is None or type(receiver) is not MethodType or (names := _parameters(code)) is None:
        return robustApply(receiver, **arguments)
    return receiver(**{name: arguments[name] for name in names if name in arguments})


@cache
def _parameters(method: CodeType) -> tuple[str, ...] | None:
    return None if method.co_flags & inspect.CO_VARKEYWORDS else method.co_varnames[1 : method.co_argcount]
