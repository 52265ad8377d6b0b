"""What all the downloads of one crawl share."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from scrapy.settings import BaseSettings

from crawler.net.budget import ReplyBudget
from crawler.net.dns import Resolver
from crawler.net.guard import AddressGuard, parse_networks
from crawler.net.http.pool import ConnectionPool, socket_budget
from crawler.net.http.tls import TlsConfig

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

_networks: "WeakKeyDictionary[Crawler, Network]" = WeakKeyDictionary()


class Network:
    """The resolver, address guard, TLS settings and connection pool that one crawl's downloads share."""

    def __init__(self, settings: BaseSettings) -> None:
        self.resolver = Resolver(settings.getlist("DNS_SERVERS"))
        self.guard = AddressGuard(parse_networks(settings.getlist("ALLOWED_NETWORKS")))
        self.budget = ReplyBudget()
        self.tls = TlsConfig(settings)
        self.pool = ConnectionPool(socket_budget())

    @classmethod
    def of(cls, crawler: "Crawler") -> "Network":
        """The crawler's one Network. The first call raises InputError for a bad setting."""
        if crawler not in _networks:
            _networks[crawler] = cls(crawler.settings)
        return _networks[crawler]

    def close(self) -> None:
        self.pool.close()
        self.resolver.close()
