"""The two ends of a question."""

from collections.abc import Sequence
from typing import NamedTuple

from sg_operator.analysis.internet import has_public_addresses
from sg_operator.model.coverage import EVERYONE
from sg_operator.model.live import Interface
from sg_operator.model.rule import Peer, PeerKind


class End(NamedTuple):
    """Addresses that all have the same groups. An instance is one for each of its interfaces."""

    label: str
    group_ids: frozenset[str]
    ranges: Sequence[Peer]  # for a group, its VPC's blocks; none if they could not be read
    is_internet: bool = False  # only the public addresses of its ranges
    is_public_address: bool = False  # of an interface: no reference to a group matches that

    @classmethod
    def of_interface(cls, interface: Interface, address: Peer | None = None) -> "End":
        label = f"{address.value.partition('/')[0]} of {interface.id}" if address else interface.id
        ranges = [address] if address else [Peer.of_range(each) for each in interface.addresses]
        is_public = any(Peer.of_range(each) == address for each in interface.public_addresses)
        return cls(label, interface.group_ids, ranges, is_public_address=is_public)

    def as_seen_by(self, target: "End") -> "End":
        """On the way to a public address, NAT gives a private source some public one."""
        is_public = any(e.kind is PeerKind.IPV4 and has_public_addresses(e) for e in self.ranges)
        if is_public or not target.is_public_address:
            return self
        return self._replace(ranges=(), is_internet=True)


INTERNET = End("the internet", frozenset(), [Peer(*e) for e in EVERYONE.items()], is_internet=True)
