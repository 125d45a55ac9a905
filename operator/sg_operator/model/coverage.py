"""Whether several rules together allow all the traffic of another."""

from collections.abc import Iterable, Iterator, Sequence

from sg_operator.model.rule import (
    ALL_PROTOCOLS,
    PORT_PROTOCOLS,
    Peer,
    PeerKind,
    Rule,
    Traffic,
    address_span,
)
from sg_operator.model.rule_index import RuleIndex

EVERYONE = {PeerKind.IPV4: "0.0.0.0/0", PeerKind.IPV6: "::/0"}


def is_covered(rule: Rule, others: RuleIndex) -> bool:
    """A group or a prefix list hides its addresses, so only itself or every address covers it."""
    return any(others.covering(rule)) or is_covered_by(rule, list(others.overlapping(rule)))


def is_covered_by(rule: Rule, near: Sequence[Rule], ignoring: Sequence[str] = ()) -> bool:
    """`near` has every rule that may overlap it. Addresses in `ignoring` need no cover."""
    if _carries_efa(rule):
        return any(other.covers(rule) for other in near)
    for sample in samples(rule.traffic, near):
        peers = [each.peer for each in near if each.traffic.covers(sample)]
        needed = [rule.peer] if rule.peer.is_cidr else [Peer(*each) for each in EVERYONE.items()]
        if rule.peer not in peers and not all(
            is_within(value, [*ignoring, *(each.value for each in peers if each.kind is kind)])
            for kind, value in needed
        ):
            return False
    return True


def _carries_efa(rule: Rule) -> bool:
    """EFA traffic has no IP address, so only a rule for all traffic with a group matches it."""
    return rule.traffic.protocol == ALL_PROTOCOLS and rule.peer.kind is PeerKind.GROUP


def samples(traffic: Traffic, near: Iterable[Rule]) -> Iterator[Traffic]:
    """A port range can be less open than at its start only just after another range ends."""
    if traffic.protocol not in PORT_PROTOCOLS:
        yield traffic
        return
    for port in {traffic.from_port, *(each.traffic.to_port + 1 for each in near)}:
        if traffic.from_port <= port <= traffic.to_port:
            yield traffic._replace(from_port=port, to_port=port)


def is_within(network: str, others: Iterable[str]) -> bool:
    """All must be of one IP version."""
    start, end = address_span(network)
    for first, last in sorted(map(address_span, others)):
        if first > start:
            break
        start = max(start, last + 1)
    return start > end
