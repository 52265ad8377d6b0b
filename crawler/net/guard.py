"""Keeps a crawl out of private networks, wherever a link, a redirect or a DNS record points."""

from collections.abc import Callable, Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from crawler.errors import InputError
from crawler.net.errors import PrivateAddress

IPNetwork = IPv4Network | IPv6Network

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Not every supported Python knows that these are unroutable.
_SPECIAL = (IPv4Network("192.0.0.0/24"), IPv4Network("192.88.99.0/24"), IPv6Network("3fff::/20"))


def parse_networks(values: Iterable[str]) -> tuple[IPNetwork, ...]:
    """Read ALLOWED_NETWORKS: CIDR blocks or single addresses."""
    networks = []
    for value in values:
        try:
            networks.append(ip_network(str(value).strip().strip("[]"), strict=False))
        except ValueError:
            raise InputError(f"ALLOWED_NETWORKS: {value!r} is not an address or a network like 10.0.0.0/8") from None
    return tuple(networks)


class AddressGuard:
    """Allows public addresses, those of ALLOWED_NETWORKS, and whatever a seed's host resolves to."""

    def __init__(self, networks: Iterable[IPNetwork] = ()) -> None:
        self._networks = tuple(networks)
        # Gets a lower-case host with no port or trailing dot; IPv6 is in brackets.
        self.is_seed_host: Callable[[str], bool] = lambda host: False

    def allows(self, host: str, address: str) -> bool:
        """Whether `address`, which `host` resolved to, may be connected to."""
        try:
            given = ip_address(address.strip("[]"))
        except ValueError:
            return False
        reached = _unwrapped(given)
        return (
            _is_public(reached)
            or any(given in network or reached in network for network in self._networks)
            or self.is_seed_host(host)
        )

    def check(self, host: str, address: str) -> None:
        if not self.allows(host, address):
            raise PrivateAddress(f"{host} is at the private address {address}, which ALLOWED_NETWORKS does not cover")


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one stands for, if it stands for one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in block for block in _SPECIAL)
