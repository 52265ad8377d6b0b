"""Idle keep-alive connections. Idle and busy ones together never exceed the budget of sockets."""

import asyncio
import sys
import time
from collections import OrderedDict
from contextlib import suppress

from crawler.net.http.connection import Connection
from crawler.net.http.route import Route

MAX_IDLE_CONNECTIONS = 2048  # each costs memory, above all with TLS
IDLE_SECONDS = 15.0
_WANTED_DESCRIPTORS = 65_536


def socket_budget() -> int:
    """Raise the limit on open files as far as allowed, and return the share that downloads may use."""
    if sys.platform == "win32":
        return 400
    import resource

    soft, hard = (
        sys.maxsize if limit == resource.RLIM_INFINITY else limit
        for limit in resource.getrlimit(resource.RLIMIT_NOFILE)
    )
    for wanted in (min(hard, _WANTED_DESCRIPTORS), min(hard, 10_240)):  # macOS refuses more than the second
        if wanted > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
                soft = wanted
    return max(1, min(soft, _WANTED_DESCRIPTORS) * 3 // 4 - 32)


class ConnectionPool:
    """Keeps idle connections for reuse, and limits how many sockets are open at once."""

    def __init__(self, max_sockets: int, idle_seconds: float = IDLE_SECONDS) -> None:
        self._max_sockets = max_sockets
        self._idle_seconds = idle_seconds
        self._permits = asyncio.Semaphore(max_sockets)
        self._busy = 0
        self._by_route: dict[Route, list[Connection]] = {}
        self._idle: OrderedDict[Connection, tuple[Route, float]] = OrderedDict()  # oldest first, with its expiry
        self._sweep: asyncio.TimerHandle | None = None
        self._closed = False

    def __len__(self) -> int:
        return len(self._idle)

    async def reserve(self) -> None:
        """Wait for the right to use one socket, until `release`."""
        await self._permits.acquire()
        self._busy += 1

    def release(self) -> None:
        self._busy -= 1
        self._permits.release()

    def take(self, route: Route) -> Connection | None:
        """An idle connection on this route. If there is none, room is made for a new one."""
        if connections := self._by_route.get(route):
            connection = connections[-1]
            self._forget(connection)
            return connection
        while self._idle and len(self._idle) + self._busy > self._max_sockets:
            next(iter(self._idle)).close()
        return None

    def put(self, route: Route, connection: Connection) -> None:
        if connection.closed or self._closed:
            connection.close()
            return
        connection.on_close = self._forget
        self._by_route.setdefault(route, []).append(connection)
        self._idle[connection] = route, time.monotonic() + self._idle_seconds
        if len(self._idle) > MAX_IDLE_CONNECTIONS:
            next(iter(self._idle)).close()
        if self._sweep is None:
            self._close_expired()

    def close(self) -> None:
        self._closed = True
        if self._sweep:
            self._sweep.cancel()
        for connection in list(self._idle):
            connection.close()

    def _forget(self, connection: Connection) -> None:
        connection.on_close = None
        route, _ = self._idle.pop(connection)
        connections = self._by_route[route]
        connections.remove(connection)
        if not connections:
            del self._by_route[route]

    def _close_expired(self) -> None:
        self._sweep = None
        while self._idle:
            connection, (_, expires_at) = next(iter(self._idle.items()))
            if (seconds_left := expires_at - time.monotonic()) > 0:
                self._sweep = asyncio.get_running_loop().call_later(seconds_left + 0.1, self._close_expired)
                return
            connection.close()
