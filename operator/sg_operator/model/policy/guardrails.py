"""What a class lets in from addresses that it does not trust."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_network

from sg_operator.model.base.problem import some_of
from sg_operator.model.rule import PORT_PROTOCOLS, Direction, Peer, PeerKind, Rule


@dataclass(frozen=True, slots=True)
class Guardrails:
    trusted: tuple[Peer, ...]
    public_ports: frozenset[int]

    @classmethod
    def of(cls, trusted_cidrs: Iterable[str], public_ports: Iterable[int]) -> "Guardrails":
        """Neighbouring ranges are merged, so that a rule may span them."""
        networks = [ip_network(each, strict=False) for each in trusted_cidrs]
        ipv4 = collapse_addresses(each for each in networks if isinstance(each, IPv4Network))
        ipv6 = collapse_addresses(each for each in networks if isinstance(each, IPv6Network))
        trusted = (
            *(Peer(PeerKind.IPV4, str(each)) for each in ipv4),
            *(Peer(PeerKind.IPV6, str(each)) for each in ipv6),
        )
        return cls(trusted, frozenset(public_ports))

    def allows(self, rule: Rule) -> bool:
        """A prefix list is never trusted: its entries can change unseen."""
        traffic, peer = rule
        if traffic.direction is Direction.EGRESS or peer.kind is PeerKind.GROUP:
            return True
        if any(each.covers(peer) for each in self.trusted):
            return True
        ports = range(traffic.from_port, traffic.to_port + 1)
        return traffic.protocol in PORT_PROTOCOLS and all(p in self.public_ports for p in ports)

    def __str__(self) -> str:
        trusted = some_of(each.value for each in self.trusted)
        source = f"from outside {trusted}" if trusted else "from addresses"
        if not self.public_ports:
            return f"allows no ingress {source}"
        return f"allows ingress {source} only on tcp or udp {some_of(sorted(self.public_ports))}"
