"""Sites on loopback addresses, which log what they are asked. Whole crawls are judged from that log."""

import contextlib
import itertools
import random
import socket
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_WORDS = ["".join(random.Random(n).choices("aeioubcdfghklmnprstv", k=3 + n % 6)) for n in range(8000)]


def words(seed, count=80):
    """The same for one seed, and unlike any other seed's."""
    return " ".join(random.Random(repr(seed)).choices(_WORDS, k=count))


def page(seed, *links, head="", body=""):
    anchors = " ".join(f'<a href="{link}">link</a>' for link in links)
    return f"<!doctype html><title>{seed}</title>{head}<body><p>{words(seed)}</p>{anchors}{body}"


def tree(size):
    """The pages /0, /1 and so on, each linked from one other."""
    return {
        f"/{n}": page(f"{size}-{n}", *(f"/{k}" for k in range(3 * n + 1, min(size, 3 * n + 4)))) for n in range(size)
    }


@dataclass
class Answer:
    body: str | bytes | Iterable[bytes] = b""  # an iterable is streamed, with no length
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    wait: float = 0.0


def moved(location, status=302):
    return Answer(status=status, headers={"Location": location})


def file(body, content_type="text/plain"):
    return Answer(body, headers={"Content-Type": content_type})


@dataclass
class Visit:
    method: str
    target: str
    headers: dict[str, str]  # names in lower case
    body: bytes
    began: float
    ended: float | None = None  # taken just before the reply is written, so no gap looks shorter than it was
    status: int | None = None

    @property
    def path(self):
        return self.target.partition("?")[0]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def do_GET(self):
        if self.server.is_away:
            self.close_connection = True
            return
        began, headers = time.monotonic(), {name.lower(): value for name, value in self.headers.items()}
        visit = Visit(self.command, self.path, headers, self.rfile.read(int(headers.get("content-length", 0))), began)
        self.server.visits.append(visit)
        answer = self.server.answer(visit)
        time.sleep(answer.wait)
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        whole = isinstance(body, bytes)
        framing = {"Content-Length": str(len(body))} if whole else {"Connection": "close"}
        visit.status, visit.ended = answer.status, time.monotonic()
        self.send_response(answer.status)
        for name, value in {"Content-Type": "text/html; charset=utf-8", **framing, **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in () if self.command == "HEAD" else [body] if whole else body:
            self.wfile.write(chunk)

    do_POST = do_PUT = do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    """`pages` maps targets or paths to HTML, an Answer or a function of the Visit; or it is one such function."""

    request_queue_size = 128

    def __init__(self, address, pages):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, 0), _Handler)
        self.host, self.pages, self.visits, self.is_away = address, pages, [], False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def go_away(self):
        """Refuse new connections, and drop the open ones when they are next used."""
        self.is_away = True
        self.shutdown()
        self.socket.close()

    def come_back(self):
        self.socket = socket.create_server(self.server_address, backlog=self.request_queue_size)
        self.is_away = False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, visit):
        found = self.pages if callable(self.pages) else self.pages.get(visit.target, self.pages.get(visit.path))
        found = found(visit) if callable(found) else found
        return Answer("Not found", 404) if found is None else found if isinstance(found, Answer) else Answer(found)

    def url(self, target="/"):
        return f"http://{self.host}:{self.server_port}{target}"

    @property
    def fetched(self):
        """The targets asked for, in order, without robots.txt and the guessed sitemap."""
        return [visit.target for visit in self.visits if visit.path not in ("/robots.txt", "/sitemap.xml")]

    @property
    def gaps(self):
        """Seconds from each reply to the next request."""
        return [b.began - a.ended for a, b in itertools.pairwise(self.visits) if a.ended]


class Web:
    def __init__(self):
        self.sites = []

    def site(self, pages, address=None):
        """Each gets an address of its own, and so is a site of its own."""
        count = len(self.sites)
        self.sites.append(Site(address or f"127.0.{1 + count // 250}.{1 + count % 250}", pages))
        return self.sites[-1]

    def close(self):
        for site in self.sites:
            site.shutdown()
            site.server_close()
