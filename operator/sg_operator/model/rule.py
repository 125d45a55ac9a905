"""The one-peer rule, to which both the spec and EC2's answers are flattened."""

from enum import StrEnum
from functools import lru_cache
from hashlib import blake2b
from ipaddress import ip_network
from typing import NamedTuple

ANY = -1
ALL_PROTOCOLS = "-1"
PORT_PROTOCOLS = frozenset({"tcp", "udp"})
ICMP_PROTOCOLS = frozenset({"icmp", "icmpv6"})
_PROTOCOL_NAMES = {"6": "tcp", "17": "udp", "1": "icmp", "58": "icmpv6", "all": ALL_PROTOCOLS}


def canonical_protocol(spelling: str | int) -> str:
    """The name of a protocol that EC2 knows by name, else its number."""
    text = str(spelling).lower()
    return _PROTOCOL_NAMES.get(text, text)


@lru_cache(maxsize=16384)
def address_span(cidr: str) -> tuple[int, int]:
    """A network's first and last address, as numbers."""
    network = ip_network(cidr)
    return int(network.network_address), int(network.broadcast_address)


class Direction(StrEnum):
    INGRESS = "ingress"
    EGRESS = "egress"


class PeerKind(StrEnum):
    IPV4 = "ipv4"
    IPV6 = "ipv6"
    PREFIX_LIST = "prefix-list"
    GROUP = "group"


IP_FAMILIES = PeerKind.IPV4, PeerKind.IPV6


class Peer(NamedTuple):
    """The far end of a rule: a network address with its mask, a prefix list ID or a group ID."""

    kind: PeerKind
    value: str

    @classmethod
    @lru_cache(maxsize=16384)  # so that the many rules for one range share an instance
    def of_range(cls, cidr: str) -> "Peer":
        """The peer for a CIDR: canonical, and without host bits, which old EC2 rules can carry."""
        kind = PeerKind.IPV6 if ":" in cidr else PeerKind.IPV4
        return cls(kind, str(ip_network(cidr, strict=False)))

    @property
    def is_cidr(self) -> bool:
        return self.kind in IP_FAMILIES

    def may_overlap(self, other: "Peer") -> bool:
        """False only for two CIDRs with no address in common: groups and lists hide theirs."""
        if not (self.is_cidr and other.is_cidr):
            return True
        (first, last), (start, end) = address_span(self.value), address_span(other.value)
        return self.kind is other.kind and first <= end and start <= last

    def covers(self, other: "Peer") -> bool:
        """Whether this peer is known to have all the addresses of the other."""
        if not (self.is_cidr and self.kind is other.kind):
            return self == other
        (first, last), (start, end) = address_span(self.value), address_span(other.value)
        return first <= start and end <= last


# Stands for the group's own ID, which is not known until the group exists.
SELF = Peer(PeerKind.GROUP, "self")


class Traffic(NamedTuple):
    """A rule without its peer. For ICMP the ports are type and code; ANY is a wildcard."""

    direction: Direction
    protocol: str
    from_port: int = ANY
    to_port: int = ANY

    @classmethod
    @lru_cache(maxsize=4096)  # so that the many rules on one port share an instance
    def of(
        cls, direction: Direction, spelling: str, first: int = ANY, last: int = ANY
    ) -> "Traffic":
        """Build traffic in canonical form. A protocol that has no ports ignores them."""
        protocol = canonical_protocol(spelling)
        has_ports = protocol in PORT_PROTOCOLS or protocol in ICMP_PROTOCOLS
        return cls(direction, protocol, first, last) if has_ports else cls(direction, protocol)

    def overlaps(self, other: "Traffic") -> bool:
        """Whether some packet matches both, peers aside."""
        if self.direction is not other.direction:
            return False
        if self.protocol == other.protocol and self.protocol in PORT_PROTOCOLS:
            return self.from_port <= other.to_port and other.from_port <= self.to_port
        return self.covers(other) or other.covers(self)

    def covers(self, other: "Traffic") -> bool:
        """Whether every packet that matches `other` matches this too, peers aside."""
        if self.direction is not other.direction:
            return False
        if self.protocol != other.protocol:
            return self.protocol == ALL_PROTOCOLS
        if self.protocol in PORT_PROTOCOLS:
            return self.from_port <= other.from_port and other.to_port <= self.to_port
        return self.from_port in (ANY, other.from_port) and self.to_port in (ANY, other.to_port)

    @property
    def only_port(self) -> int | None:
        """The port, if this is TCP or UDP on just one."""
        is_single = self.protocol in PORT_PROTOCOLS and self.from_port == self.to_port
        return self.from_port if is_single else None

    @property
    def service(self) -> str:
        """Protocol and ports as people say them: `tcp 80-90`, `icmp type 8`, `all traffic`."""
        if self.protocol == ALL_PROTOCOLS:
            return "all traffic"
        if self.protocol in PORT_PROTOCOLS:
            last = "" if self.to_port == self.from_port else f"-{self.to_port}"
            return f"{self.protocol} {self.from_port}{last}"
        if self.protocol not in ICMP_PROTOCOLS:
            return f"protocol {self.protocol}"
        kind = "" if self.from_port == ANY else f" type {self.from_port}"
        code = "" if self.to_port == ANY else f" code {self.to_port}"
        return f"{self.protocol}{kind}{code}"

    def with_peer(self, peer: object) -> str:
        """The rule in words, such as `ingress tcp 443 from 10.0.0.0/8`."""
        preposition = "from" if self.direction is Direction.INGRESS else "to"
        return f"{self.direction} {self.service} {preposition} {peer}"


class Rule(NamedTuple):
    """A rule's identity. Its description is an attribute, and not part of this."""

    traffic: Traffic
    peer: Peer

    @property
    def pool(self) -> tuple[Direction, PeerKind]:
        """The rule's direction and kind of peer.

        A modification in place cannot change them, and the quota counts rules by them.
        """
        return self.traffic.direction, self.peer.kind

    @property
    @lru_cache(maxsize=16384)  # noqa: B019  (rules are small, and are meant to be kept)
    def fingerprint(self) -> str:
        """A short name for the rule. Status stores it, so it must never change."""
        text = " ".join(map(str, (*self.traffic, self.peer.value)))
        return blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()

    def may_overlap(self, other: "Rule") -> bool:
        return self.traffic.overlaps(other.traffic) and self.peer.may_overlap(other.peer)

    def covers(self, other: "Rule") -> bool:
        return self.traffic.covers(other.traffic) and self.peer.covers(other.peer)

    def __str__(self) -> str:
        return self.traffic.with_peer(self.peer.value)


# What EC2 puts in a new group. The second comes only in a dual-stack VPC.
DEFAULT_EGRESS = (
    Rule(Traffic(Direction.EGRESS, ALL_PROTOCOLS), Peer(PeerKind.IPV4, "0.0.0.0/0")),
    Rule(Traffic(Direction.EGRESS, ALL_PROTOCOLS), Peer(PeerKind.IPV6, "::/0")),
)
