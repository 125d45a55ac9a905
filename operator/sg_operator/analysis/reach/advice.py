"""For a side that blocks: the rule that comes closest, and the rule to add."""

from typing import Any, NamedTuple

from sg_operator.analysis.firewall import Firewall
from sg_operator.analysis.reach.judge import Match, Side, rules_of, touches
from sg_operator.model.live import LiveGroup
from sg_operator.model.rule import ANY, PORT_PROTOCOLS, Peer, PeerKind, Traffic, address_span

_FAR = 1 << 129  # further than any two addresses or ports


class Miss(NamedTuple):
    """A rule that comes close to allowing the traffic, and why it does not."""

    match: Match
    cause: str


class Addition(NamedTuple):
    """An entry to add to one list of rules of one group."""

    group_id: str
    field: str
    entry: dict[str, Any]  # as a spec has it


def nearest_miss(firewall: Firewall, side: Side) -> Miss | None:
    """The rule that comes closest to allowing a blocked side, or None if it has no rules.

    A rule with the right peer is closer than one with the right port.
    """

    def has_peer(match: Match) -> bool:
        peers = (piece.peer for piece in firewall.expand_prefix_list(match.live.rule))
        return any(
            peer.kind is not PeerKind.PREFIX_LIST and touches(peer, side.far) for peer in peers
        )

    def distance(match: Match) -> tuple[int, bool, int, int]:
        traffic, peer = match.live.rule
        wrong_peer, wrong_port = not has_peer(match), not traffic.overlaps(side.asked)
        return (
            wrong_peer + wrong_port,
            wrong_peer,
            _port_distance(traffic, side.asked),
            _address_distance(peer, side),
        )

    nearest = min(rules_of(firewall, side.near, side.asked.direction), key=distance, default=None)
    if nearest is None:
        return None
    faults = [] if nearest.live.rule.traffic.overlaps(side.asked) else [side.asked.service]
    faults += [] if has_peer(nearest) else [side.far.label]
    return Miss(nearest, f"it is not for {' or for '.join(faults or ['the same IP version'])}")


def rule_to_add(firewall: Firewall, side: Side, miss: Miss | None) -> Addition | None:
    """The entry that would allow a blocked side.

    None if it would have to name addresses that are not known.
    """
    if not (peer := _peer_fields(firewall, side)):
        return None
    _, protocol, first, last = side.asked
    entry: dict[str, Any] = {"ipProtocol": protocol}
    entry |= {} if first == ANY else {"fromPort": first, "toPort": last}
    group_id = miss.match.group_id if miss else min(side.near.group_ids)
    return Addition(group_id, f"{side.asked.direction}Rules", entry | peer)


def _peer_fields(firewall: Firewall, side: Side) -> dict[str, Any]:
    """The fields of an entry that name the far endpoint: its one group, or else its ranges."""
    far = side.far
    if len(far.group_ids) == 1 and not (far.is_public_address or side.near.is_public_address):
        (group_id,) = far.group_ids
        return {"userIDGroupPairs": [_pair(group_id, firewall.groups.get(group_id))]}
    # Of several groups, any one may admit far more than was asked about.
    ranges = [peer.value for peer in far.ranges if peer.kind is side.family]
    if not ranges:
        return {}
    if side.family is PeerKind.IPV6:
        return {"ipv6Ranges": [{"cidrIPv6": cidr} for cidr in ranges]}
    return {"ipRanges": [{"cidrIP": cidr} for cidr in ranges]}


def _pair(group_id: str, group: LiveGroup | None) -> dict[str, Any]:
    """An item of `userIDGroupPairs` for a group: its ID, or its object if it has no ID yet."""
    if group and (owner := group.owner) and group_id == str(owner.key):  # it has no ID yet
        return {"groupRef": {"from": {"name": owner.name, "namespace": owner.namespace}}}
    return {"groupID": group_id}


def _port_distance(traffic: Traffic, asked: Traffic) -> int:
    """How many ports lie between a rule's traffic and the traffic that was asked about."""
    if traffic.overlaps(asked):
        return 0
    if traffic.protocol != asked.protocol:
        return _FAR
    last = traffic.to_port if traffic.protocol in PORT_PROTOCOLS else traffic.from_port
    return max(traffic.from_port - asked.from_port, asked.from_port - last)


def _address_distance(peer: Peer, side: Side) -> int:
    """How far a rule's range starts from the nearest range of the far endpoint."""
    same_kind = (far_range for far_range in side.far.ranges if far_range.kind is peer.kind)
    starts = (
        abs(address_span(far_range.value)[0] - address_span(peer.value)[0])
        for far_range in same_kind
    )
    return min(starts, default=_FAR)
