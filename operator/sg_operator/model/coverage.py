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
    """Whether `others`, alone or together, allow all the traffic of `rule`.

    A group or a prefix list hides its addresses, so only itself or every address covers it.
    """
    return any(others.covering(rule)) or is_covered_by(rule, list(others.overlapping(rule)))


def is_covered_by(rule: Rule, near: Sequence[Rule], ignoring: Sequence[str] = ()) -> bool:
    """Whether the rules in `near` together allow all the traffic of `rule`.

    `near` has every rule that may overlap it. Addresses in `ignoring` need no cover.
    """
    if _carries_efa(rule):
        return any(other.covers(rule) for other in near)
    for sample in samples(rule.traffic, near):
        peers = [other.peer for other in near if other.traffic.covers(sample)]
        needed = (
            [rule.peer] if rule.peer.is_cidr else [Peer(*everyone) for everyone in EVERYONE.items()]
        )
        if rule.peer not in peers and not all(
            is_within(value, [*ignoring, *(peer.value for peer in peers if peer.kind is kind)])
            for kind, value in needed
        ):
            return False
    return True


def _carries_efa(rule: Rule) -> bool:
    """Whether a rule lets Elastic Fabric Adapter traffic through.

    That has no IP address, so only a rule for all traffic with a group matches it.
    """
    return rule.traffic.protocol == ALL_PROTOCOLS and rule.peer.kind is PeerKind.GROUP


def samples(traffic: Traffic, near: Iterable[Rule]) -> Iterator[Traffic]:
    """The single ports that are enough to test whether `near` covers all of `traffic`.

    A port range can be less open than at its start only just after another range ends.
    """
    if traffic.protocol not in PORT_PROTOCOLS:
        yield traffic
        return
    for port in {traffic.from_port, *(other.traffic.to_port + 1 for other in near)}:
        if traffic.from_port <= port <= traffic.to_port:
            yield traffic._replace(from_port=port, to_port=port)


def is_within(network: str, others: Iterable[str]) -> bool:
    """Whether `others` together have every address of `network`. All are of one IP version."""
    start, end = address_span(network)
    for first, last in sorted(map(address_span, others)):
        if first > start:
            break
        start = max(start, last + 1)
    return start > end
