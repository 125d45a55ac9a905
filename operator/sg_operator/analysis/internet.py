"""Which addresses are public."""

from sg_operator.model.coverage import is_within
from sg_operator.model.rule import Peer, PeerKind

# Listed here, because what `ipaddress` calls private differs between versions of Python.
NOT_PUBLIC = {
    PeerKind.IPV4: (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"),
        *("172.16.0.0/12", "192.0.0.0/24", "192.0.2.0/24", "192.168.0.0/16", "198.18.0.0/15"),
        *("198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3"),
    ),
    PeerKind.IPV6: ("::/3", "2001:db8::/32", "4000::/2", "8000::/1"),
}


def has_public_addresses(peer: Peer) -> bool:
    return peer.is_cidr and not is_within(peer.value, NOT_PUBLIC[peer.kind])
