"""Ingress that a plan opens to public addresses which could not reach that port before."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.rule import (
    PORT_PROTOCOLS,
    Direction,
    Peer,
    PeerKind,
    Rule,
    Traffic,
    address_span,
)
from sg_operator.model.rule_index import RuleIndex

# Listed here, because what `ipaddress` calls private differs between versions of Python.
_NOT_PUBLIC = {
    PeerKind.IPV4: (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"),
        *("172.16.0.0/12", "192.0.0.0/24", "192.0.2.0/24", "192.168.0.0/16", "198.18.0.0/15"),
        *("198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3"),
    ),
    PeerKind.IPV6: ("::/3", "2001:db8::/32", "4000::/2", "8000::/1"),
}
_EVERYONE = {PeerKind.IPV4: "0.0.0.0/0", PeerKind.IPV6: "::/0"}


class Exposure(NamedTuple):
    rule: Rule
    everyone: bool  # alone, or together with the group's other rules

    def __str__(self) -> str:
        whom = "the whole internet" if self.everyone else "public addresses"
        return f"opens to {whom}: {self.rule}"


def exposures(plan: GroupPlan) -> list[Exposure]:
    added = _public(each.rule for each in plan.rules.add)
    if not added:
        return []
    before = RuleIndex(_public(each.rule for each in plan.snapshot.rules))
    after = RuleIndex(_public(plan.rules_after()))

    @cache
    def open_to_everyone(traffic: Traffic, family: PeerKind) -> bool:
        return _admit(after, traffic, family, _EVERYONE[family])

    return [
        Exposure(rule, open_to_everyone(rule.traffic, rule.peer.kind))
        for rule in added
        if not _admit(before, rule.traffic, *rule.peer)
    ]


def _public(rules: Iterable[Rule]) -> list[Rule]:
    return [
        each
        for each in rules
        if each.traffic.direction is Direction.INGRESS
        and each.peer.is_cidr
        and not _within(each.peer.value, _NOT_PUBLIC[each.peer.kind])
    ]


def _admit(rules: RuleIndex, traffic: Traffic, family: PeerKind, network: str) -> bool:
    """Whether the rules together allow all of this traffic from each public address there."""
    near = list(rules.overlapping(Rule(traffic, Peer(family, network))))
    return all(
        _within(
            network,
            [*_NOT_PUBLIC[family], *(e.peer.value for e in near if e.traffic.covers(sample))],
        )
        for sample in _samples(traffic, near)
    )


def _samples(traffic: Traffic, near: Iterable[Rule]) -> Iterator[Traffic]:
    """A port range can be less open than at its start only just after another range ends."""
    if traffic.protocol not in PORT_PROTOCOLS:
        yield traffic
        return
    for port in {traffic.from_port, *(each.traffic.to_port + 1 for each in near)}:
        if traffic.from_port <= port <= traffic.to_port:
            yield traffic._replace(from_port=port, to_port=port)


def _within(network: str, others: Iterable[str]) -> bool:
    start, end = address_span(network)
    for first, last in sorted(map(address_span, others)):
        if first > start:
            break
        start = max(start, last + 1)
    return start > end
