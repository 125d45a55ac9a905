"""What a class lets pass, in one direction, to or from addresses that it does not trust."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_network

from sg_operator.model.base.problem import some_of
from sg_operator.model.rule import PORT_PROTOCOLS, Direction, Peer, PeerKind, Rule


@dataclass(frozen=True, slots=True)
class AddressLimit:
    trusted: tuple[Peer, ...]
    public_ports: frozenset[int]

    @classmethod
    def of(cls, trusted_cidrs: Iterable[str], public_ports: Iterable[int]) -> "AddressLimit":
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
        """A prefix list is not trusted for its entries, which can change unseen."""
        traffic, peer = rule
        if peer.kind is PeerKind.GROUP or any(each.covers(peer) for each in self.trusted):
            return True
        ports = range(traffic.from_port, traffic.to_port + 1)
        return traffic.protocol in PORT_PROTOCOLS and all(p in self.public_ports for p in ports)

    def wording(self, direction: Direction, trusted_lists: Iterable[str]) -> str:
        trusted = some_of([*(each.value for each in self.trusted), *trusted_lists])
        preposition = "from" if direction is Direction.INGRESS else "to"
        what = f"{direction} {preposition} {f'outside {trusted}' if trusted else 'addresses'}"
        if not self.public_ports:
            return f"allows no {what}"
        return f"allows {what} only on tcp or udp {some_of(sorted(self.public_ports))}"
