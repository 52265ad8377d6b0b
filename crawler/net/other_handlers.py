"""The guard on private addresses, for download handlers that are not ours."""

import asyncio
import socket
import time
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.http import Response

from crawler.content.urls import host_of, parse_url
from crawler.net.errors import PrivateAddress
from crawler.net.guard import AddressGuard

_KEEP_SECONDS = 60.0
_MAX_NAMES = 10_000


class HandlerGuard:
    """Checks a request's host before such a handler connects, and the address that answered afterwards."""

    def __init__(self, guard: AddressGuard) -> None:
        self._guard = guard
        self._known: dict[str, tuple[list[str], float]] = {}  # by host: its addresses, and until when

    async def check_request(self, request: Request) -> None:
        """The handler chooses among a host's addresses, so all of them must be allowed."""
        for host in _hosts_of(request.url):
            if not self._guard.is_seed_host(host):
                for address in await self._addresses(host):
                    self._guard.check(host, address)

    def check_response(self, request: Request, response: Response) -> None:
        """The handler looks the name up again, and may have been given another answer. A proxy's address is trusted."""
        if response.ip_address and not request.meta.get("proxy"):
            host = _hosts_of(request.url)[0]
            if not self._guard.allows(host, str(response.ip_address)):
                raise PrivateAddress(f"{host} answered from the private address {response.ip_address}")

    async def _addresses(self, host: str) -> list[str]:
        """From the system's resolver, which is the one that the handler asks."""
        addresses, until = self._known.get(host, ([], 0.0))
        if time.monotonic() < until:
            return addresses
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            return []  # the handler fails in its own way, or fetches through a service that knows the name
        if len(self._known) >= _MAX_NAMES:
            self._known.clear()
        addresses = [str(entry[4][0]) for entry in found]
        self._known[host] = (addresses, time.monotonic() + _KEEP_SECONDS)
        return addresses


def _hosts_of(url: str) -> list[str]:
    """As a browser reads the URL, and as Python does if that differs."""
    parsed, plain = parse_url(url), (urlsplit(url).hostname or "").removesuffix(".")
    hosts = [host_of(parsed)] if parsed else []
    return list(dict.fromkeys([*hosts, f"[{plain}]" if ":" in plain else plain]))
