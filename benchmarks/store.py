"""What the stores cost: bytes per queued URL and per fetched page, and CPU per sync. Needs redis-server.

python -m benchmarks.store [--urls N] [--only CASE]
"""

import argparse
import random
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from crawler.content.urls import hash_key
from crawler.model import Ack, Details, Link, Status, pack, shorten
from crawler.store.base import Fingerprint
from crawler.store.batch import Batch, Heartbeat, SiteWrite
from crawler.store.sqlite import SqliteStore
from tests.support.redis import RedisServer
from tests.support.stores import redis_store

LINKS_PER_LOAD = 20_000
HISTORY_BYTES = 400


class Sqlite:
    def __init__(self, folder):
        self.path = Path(folder, "crawl.db")
        self.store = SqliteStore(self.path)

    def size(self):
        self.store.close()  # empties the write-ahead log
        size, self.store = self.path.stat().st_size, SqliteStore(self.path)
        return size

    def server_seconds(self):
        return 0.0


class Redis:
    def __init__(self, server):
        self.client, self.store = server.client, redis_store(server)

    def size(self):
        return self.client.info("memory")["used_memory"]

    def server_seconds(self):
        cpu = self.client.info("cpu")
        return cpu["used_cpu_user"] + cpu["used_cpu_sys"]


@contextmanager
def fresh(kind):
    with tempfile.TemporaryDirectory() if kind is Sqlite else RedisServer() as place:
        subject = kind(place)
        yield subject
        subject.store.close()


class Cpu:
    """Adds up the CPU seconds of a store's calls, without the making of their arguments."""

    def __init__(self, subject):
        self.subject, self.client, self.server_start = subject, 0.0, subject.server_seconds()

    def of(self, call, *arguments):
        start = time.process_time()
        result = call(*arguments)
        self.client += time.process_time() - start
        return result

    def per(self, count, unit, units_per_second):
        server, scale = self.subject.server_seconds() - self.server_start, units_per_second / count
        return f"{self.client * scale:.1f} {unit} client + {server * scale:.1f} {unit} server"


def host_of(site):
    return f"site{site}.example.com"


def url_of(number, host):
    return f"https://{host}/articles/{2000 + number % 25}/some-words-from-the-pages-own-title-{number:06}.html"


def link_to(number, host):
    """With a parent and a score that needs all its digits: the dearest kind."""
    url = url_of(number, host)
    parent = hash_key(url_of(number % 100, host))
    return Link(hash_key(url), pack(Details(shorten(url, host))), 3, parent, score=-random.random())


def load(subject, urls, per_site):
    cpu, sites = Cpu(subject), max(1, urls // per_site)
    for start in range(0, urls, LINKS_PER_LOAD):
        batch = Batch()
        for number in range(start, min(urls, start + LINKS_PER_LOAD)):
            host = host_of(number % sites)
            batch.links.setdefault(host, []).append(link_to(number // sites, host))
        cpu.of(subject.store.sync, batch)
    return cpu.per(urls, "µs", 1e6)


def queued(subject, urls, per_site):
    empty, cost = subject.size(), load(subject, urls, per_site)
    size, start = (subject.size() - empty) / urls, time.perf_counter()
    subject.store.totals(), subject.store.busiest_sites(20)
    return f"{size:.0f} bytes a URL; {cost} a link; status in {(time.perf_counter() - start) * 1e3:.0f} ms"


def fetched(subject, pages):
    empty = subject.size()
    load(subject, pages, 100)
    store, matching = subject.store, 0.0
    while leases := store.sync(Batch(Heartbeat("w"), claim=10)).leases:
        writes = []
        for host, token, *_ in leases:
            prints = [Fingerprint(hash_key(url := url_of(n, host)), url, random.randbytes(128)) for n in range(100)]
            start = time.process_time() + subject.server_seconds()
            store.match(prints, 0.8)
            matching += time.process_time() + subject.server_seconds() - start
            done = [Ack(p.key, Status.FETCHED, 0.1, 1e6, history=bytes(HISTORY_BYTES)) for p in prints]
            writes.append(SiteWrite(host, token, done, release=True))
        store.sync(Batch(sites=writes))
    return f"{(subject.size() - empty) / pages:.0f} bytes a page; {matching / pages * 1e6:.0f} µs to match one"


def index(subject, pages):
    empty = subject.size()
    for site in range(pages // 100):
        urls = [url_of(n, host_of(site)) for n in range(100)]
        subject.store.match([Fingerprint(hash_key(url), url, random.randbytes(128)) for url in urls], 0.8)
    return f"{(subject.size() - empty) / pages:.0f} bytes a page"


def many_sites(subject, sites, rounds=20):
    """A worker's syncs among sites of one URL each: claim 256, take their URLs, acknowledge and release."""
    loaded = queued(subject, sites, 1)
    store, beat, cpu = subject.store, Heartbeat("w"), Cpu(subject)
    for _ in range(rounds):
        leases = cpu.of(store.sync, Batch(beat, claim=256)).leases
        writes = [SiteWrite(host, token, refill=16) for host, token, *_ in leases]
        refills = cpu.of(store.sync, Batch(beat, sites=writes)).refills
        for write in writes:
            write.refill, write.release = 0, True
            write.acks = [Ack(record.key, Status.FETCHED) for record in refills[write.host].queued]
        cpu.of(store.sync, Batch(beat, sites=writes))
    assert store.totals().counts[Status.FETCHED] == min(sites, 256 * rounds)
    return f"{loaded}; {cpu.per(256 * rounds, 'µs', 1e6)} to crawl a site"


def typical_sync(subject, per_site, rounds=100):
    """50 site writes, 100 acks, 500 links of which half are new, and 15 refills of 16."""
    load(subject, 50 * per_site, per_site)
    store, beat = subject.store, Heartbeat("w")
    leases = store.sync(Batch(beat, 600, claim=50)).leases
    cpu = Cpu(subject)
    for turn in range(rounds):
        batch = Batch(beat, 600, claim=5, tallies={"pages": 100, "bytes": 4e6})
        for number, (host, token, *_) in enumerate(leases):
            keys = [hash_key(url_of(2 * turn + n, host)) for n in range(6)]
            done = [Ack(key, Status.FETCHED, 0.1, 1e6, history=bytes(HISTORY_BYTES)) for key in keys[:2]]
            refill = {"refill": 16, "held": keys[2:]} if number < 15 else {}
            batch.sites.append(SiteWrite(host, token, done, wait=1, delay=1, **refill))
            numbers = [*random.sample(range(per_site), 5), *range(per_site + 5 * turn, per_site + 5 * turn + 5)]
            batch.links[host] = [link_to(n, host) for n in numbers]
        cpu.of(store.sync, batch)
    return cpu.per(rounds, "ms", 1e3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--urls", type=int, default=200_000)
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    options = parser.parse_args()
    cases = {
        "sites of one URL": lambda subject: many_sites(subject, options.urls),
        "queued, 100 a site": lambda subject: queued(subject, options.urls, 100),
        "queued, 100,000 a site": lambda subject: queued(subject, options.urls, 100_000),
        "fetched": lambda subject: fetched(subject, options.urls // 1_000 * 100),
        "near-duplicate index": lambda subject: index(subject, options.urls // 1_000 * 100),
        "sync, 200 a site": lambda subject: typical_sync(subject, 200),
        "sync, 5,000 a site": lambda subject: typical_sync(subject, 5_000),
    }
    for name, case in cases.items():
        for kind in (Sqlite, Redis) if options.only in name else ():
            random.seed(1)
            with fresh(kind) as subject:
                print(f"{name:24}{kind.__name__:8}{case(subject)}", flush=True)


if __name__ == "__main__":
    main()
