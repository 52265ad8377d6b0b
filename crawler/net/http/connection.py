"""A socket that carries one exchange at a time."""

import asyncio
import socket
import struct
import sys
import time
from collections.abc import Callable
from ipaddress import ip_address
from typing import TYPE_CHECKING, cast

from crawler.net.http.exchange import HttpExchange
from crawler.net.http.tls import TlsConfig

if TYPE_CHECKING:
    from twisted.internet.ssl import Certificate

# Linux's `tcp_info`, as far as the milliseconds since data last arrived. It counts in ticks of up to 10 ms.
_TCP_INFO = struct.Struct("52xI")
_TICKS_SECONDS = 0.02


class Connection(asyncio.Protocol):
    """An open socket to a server or proxy, which passes what it receives to the current exchange."""

    _transport: asyncio.Transport

    def __init__(self, address: str) -> None:
        self.address = ip_address(address)
        self.certificate: Certificate | None = None
        self.closed = False
        self.on_close: Callable[[Connection], None] | None = None
        self._exchange: HttpExchange | None = None

    async def start_tls(self, tls: TlsConfig, host: str) -> None:
        from crawler.net.http.certificate import PeerCertificate, log_session  # slow to import

        transport = await asyncio.get_running_loop().start_tls(
            self._transport, self, tls.context, server_hostname=host.strip("[]")
        )
        if transport is None or self.closed:
            raise ConnectionResetError
        self._transport = transport
        if session := transport.get_extra_info("ssl_object"):
            der = session.getpeercert(binary_form=True)
            self.certificate = PeerCertificate(der) if der else None
            if tls.is_verbose:
                log_session(session, host)

    def send(self, data: bytes, exchange: HttpExchange) -> None:
        self._exchange = exchange
        exchange.sent_at = time.monotonic()
        if self.closed or self._transport.is_closing():
            self.close()
        else:
            self._transport.write(data)

    def pause_reading(self) -> None:
        self._transport.pause_reading()

    def resume_reading(self) -> None:
        if not self.closed:
            self._transport.resume_reading()

    def end_exchange(self) -> None:
        if self._exchange:
            self._exchange.reply.release()
            self._exchange = None
        # A server may answer before it has read the whole request.
        if not self.closed and self._transport.get_write_buffer_size():
            self.close()

    def close(self) -> None:
        if not self.closed:
            # An orderly close would wait for a peer that may never read again.
            self._transport.abort()
        self.connection_lost(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        exchange = self._exchange
        if exchange and not exchange.done.done():
            exchange.data_received(data)
            if exchange.reply.complete:
                seconds = time.monotonic() - exchange.sent_at
                exchange.seconds = max(0.0, seconds - self._unread_seconds()) if seconds > _TICKS_SECONDS else seconds
        else:
            self.close()  # bytes that nobody asked for must never pass for the next reply

    def _unread_seconds(self) -> float:
        """How long, at least, the last bytes waited for this process. That time is not the server's."""
        if sys.platform != "linux":
            return 0.0
        try:
            info = self._transport.get_extra_info("socket").getsockopt(socket.SOL_TCP, socket.TCP_INFO, _TCP_INFO.size)
            return max(0.0, float(_TCP_INFO.unpack(info)[0]) / 1000 - _TICKS_SECONDS)
        except (AttributeError, OSError, struct.error):
            return 0.0

    def eof_received(self) -> None:
        self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        if self._exchange:
            self._exchange.connection_lost()
        if self.on_close:
            self.on_close(self)
