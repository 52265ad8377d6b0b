import pytest

from crawler.net.guard import AddressGuard, parse_networks

PRIVATE = """
    127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 255.255.255.255 192.0.0.192
    198.18.0.1 :: ::1 fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::ffff:100.64.0.1 ::10.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1 nonsense
"""
PUBLIC = "93.184.216.34 172.32.0.1 2606:2800::1 ::ffff:93.184.216.34 64:ff9b::93.184.216.34"


@pytest.mark.parametrize("address", (PRIVATE + PUBLIC).split())
def test_only_globally_routable_addresses_are_allowed(address):
    assert AddressGuard([]).allows("site.test", address) == (address in PUBLIC.split())


def test_allowed_networks_and_seed_hosts_open_only_what_they_name():
    guard = AddressGuard(parse_networks(["10.1.2.3/16", " fd00::1"]))
    guard.is_seed_host = {"seed.test"}.__contains__
    assert all(guard.allows("site.test", address) for address in ("10.1.9.9", "::ffff:10.1.0.1", "fd00::1"))
    assert not any(guard.allows("site.test", address) for address in ("10.2.0.1", "fd00::2"))
    assert guard.allows("seed.test", "10.2.0.1")
