"""What a class lets pass, in one direction, to or from addresses that it does not trust."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_network

from sg_operator.model.base.problem import some_of
from sg_operator.model.rule import PORT_PROTOCOLS, Direction, Peer, PeerKind, Rule


@dataclass(frozen=True, slots=True)
class AddressLimit:
    """A class's limit in one direction: any traffic with trusted ranges, else only some ports."""

    trusted: tuple[Peer, ...]
    public_ports: frozenset[int]

    @classmethod
    def of(cls, trusted_cidrs: Iterable[str], public_ports: Iterable[int]) -> "AddressLimit":
        """Build the limit. Neighbouring ranges are merged, so that a rule may span them."""
        networks = [ip_network(cidr, strict=False) for cidr in trusted_cidrs]
        ipv4 = collapse_addresses(
            network for network in networks if isinstance(network, IPv4Network)
        )
        ipv6 = collapse_addresses(
            network for network in networks if isinstance(network, IPv6Network)
        )
        trusted = (
            *(Peer(PeerKind.IPV4, str(network)) for network in ipv4),
            *(Peer(PeerKind.IPV6, str(network)) for network in ipv6),
        )
        return cls(trusted, frozenset(public_ports))

    def allows(self, rule: Rule) -> bool:
        """Whether a rule's peer is a group or a trusted range, or all its ports are public.

        A prefix list is not trusted for its entries, which can change unseen.
        """
        traffic, peer = rule
        if peer.kind is PeerKind.GROUP or any(trusted.covers(peer) for trusted in self.trusted):
            return True
        ports = range(traffic.from_port, traffic.to_port + 1)
        return traffic.protocol in PORT_PROTOCOLS and all(
            port in self.public_ports for port in ports
        )

    def wording(self, direction: Direction, trusted_lists: Iterable[str]) -> str:
        """What the limit allows, as the end of a sentence that starts with the class."""
        trusted = some_of([*(peer.value for peer in self.trusted), *trusted_lists])
        preposition = "from" if direction is Direction.INGRESS else "to"
        what = f"{direction} {preposition} {f'outside {trusted}' if trusted else 'addresses'}"
        if not self.public_ports:
            return f"allows no {what}"
        return f"allows {what} only on tcp or udp {some_of(sorted(self.public_ports))}"
