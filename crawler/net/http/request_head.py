"""Writes the request line and headers."""

import re

from scrapy import Request
from scrapy.exceptions import DownloadFailedError

from crawler.net.http.route import Route

TOKEN = re.compile(rb"[!#$%&'*+.^_`|~0-9A-Za-z-]+")

_BREAKS_TO_SPACES = bytes.maketrans(b"\r\n\0", b"   ")
# Framing must match the body that is really sent, and a proxy's password is for the proxy alone.
_WRITTEN_HERE = frozenset({b"Host", b"Content-Length", b"Transfer-Encoding", b"Proxy-Authorization"})
_METHODS_WITH_BODY = frozenset({"POST", "PUT", "PATCH"})


def request_head(request: Request, route: Route, target: bytes) -> bytes:
    origin = route.origin
    forwarded = route.proxy is not None and not origin.secure
    if forwarded:
        target = b"http://" + origin.authority + target
    own_host = request.headers.get(b"Host")
    lines = [
        b"%b %b HTTP/1.1" % (_token(request.method.encode()), target),
        _line(b"Host", own_host) if own_host is not None else b"Host: " + origin.authority,
    ]
    for name, values in request.headers.items():
        if name not in _WRITTEN_HERE:
            lines += [_line(_token(name), value) for value in values]
    if forwarded and route.proxy_authorization:
        lines.append(_line(b"Proxy-Authorization", route.proxy_authorization))
    if request.body or request.method in _METHODS_WITH_BODY:
        lines.append(b"Content-Length: %d" % len(request.body))
    return b"\r\n".join(lines) + b"\r\n\r\n"


def tunnel_head(route: Route) -> bytes:
    """Asks a proxy for a tunnel to the route's origin."""
    authority = f"{route.origin.host}:{route.origin.port}".encode()
    lines = [b"CONNECT %b HTTP/1.1" % authority, b"Host: " + authority]
    if route.proxy_authorization:
        lines.append(_line(b"Proxy-Authorization", route.proxy_authorization))
    return b"\r\n".join(lines) + b"\r\n\r\n"


def _line(name: bytes, value: bytes) -> bytes:
    return name + b": " + value.translate(_BREAKS_TO_SPACES)


def _token(word: bytes) -> bytes:
    if not TOKEN.fullmatch(word):
        raise DownloadFailedError("the request has an invalid method or header name")
    return word
