"""For a side that blocks: the rule that comes closest, and the rule to add."""

from typing import Any, NamedTuple

from sg_operator.analysis.firewall import Firewall
from sg_operator.analysis.reach.judge import Match, Side, rules_of, touches
from sg_operator.model.live import LiveGroup
from sg_operator.model.rule import ANY, PORT_PROTOCOLS, Peer, PeerKind, Traffic, address_span

_FAR = 1 << 129  # further than any two addresses or ports


class Miss(NamedTuple):
    match: Match
    cause: str


class Addition(NamedTuple):
    group_id: str
    field: str
    entry: dict[str, Any]  # as a spec has it


def nearest_miss(firewall: Firewall, side: Side) -> Miss | None:
    def has_peer(match: Match) -> bool:
        peers = (each.peer for each in firewall.pieces(match.live.rule))
        return any(e.kind is not PeerKind.PREFIX_LIST and touches(e, side.far) for e in peers)

    def distance(match: Match) -> tuple[int, bool, int, int]:
        traffic, peer = match.live.rule
        wrong_peer, wrong_port = not has_peer(match), not traffic.overlaps(side.asked)
        return wrong_peer + wrong_port, wrong_peer, _gap(traffic, side.asked), _apart(peer, side)

    nearest = min(rules_of(firewall, side.near, side.asked.direction), key=distance, default=None)
    if nearest is None:
        return None
    faults = [] if nearest.live.rule.traffic.overlaps(side.asked) else [side.asked.service]
    faults += [] if has_peer(nearest) else [side.far.label]
    return Miss(nearest, f"it is not for {' or for '.join(faults or ['the same IP version'])}")


def rule_to_add(firewall: Firewall, side: Side, miss: Miss | None) -> Addition | None:
    """None if it would have to name addresses that are not known."""
    if not (peer := _peer(firewall, side)):
        return None
    _, protocol, first, last = side.asked
    entry: dict[str, Any] = {"ipProtocol": protocol}
    entry |= {} if first == ANY else {"fromPort": first, "toPort": last}
    group_id = miss.match.group_id if miss else min(side.near.group_ids)
    return Addition(group_id, f"{side.asked.direction}Rules", entry | peer)


def _peer(firewall: Firewall, side: Side) -> dict[str, Any]:
    far = side.far
    if len(far.group_ids) == 1 and not (far.is_public_address or side.near.is_public_address):
        (group_id,) = far.group_ids
        return {"userIDGroupPairs": [_pair(group_id, firewall.groups.get(group_id))]}
    # Of several groups, any one may admit far more than was asked about.
    ranges = [each.value for each in far.ranges if each.kind is side.family]
    if not ranges:
        return {}
    if side.family is PeerKind.IPV6:
        return {"ipv6Ranges": [{"cidrIPv6": each} for each in ranges]}
    return {"ipRanges": [{"cidrIP": each} for each in ranges]}


def _pair(group_id: str, group: LiveGroup | None) -> dict[str, Any]:
    if group and (owner := group.owner) and group_id == str(owner.key):  # it has no ID yet
        return {"groupRef": {"from": {"name": owner.name, "namespace": owner.namespace}}}
    return {"groupID": group_id}


def _gap(traffic: Traffic, asked: Traffic) -> int:
    if traffic.overlaps(asked):
        return 0
    if traffic.protocol != asked.protocol:
        return _FAR
    last = traffic.to_port if traffic.protocol in PORT_PROTOCOLS else traffic.from_port
    return max(traffic.from_port - asked.from_port, asked.from_port - last)


def _apart(peer: Peer, side: Side) -> int:
    alike = (each for each in side.far.ranges if each.kind is peer.kind)
    starts = (abs(address_span(each.value)[0] - address_span(peer.value)[0]) for each in alike)
    return min(starts, default=_FAR)
