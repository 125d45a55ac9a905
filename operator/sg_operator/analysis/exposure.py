"""Ingress that a plan opens to public addresses which could not reach that port before."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from sg_operator.model.coverage import EVERYONE, is_covered_by, is_within
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.rule import (
    Direction,
    Peer,
    PeerKind,
    Rule,
    Traffic,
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
        return _admit(after, traffic, family, EVERYONE[family])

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
        and not is_within(each.peer.value, _NOT_PUBLIC[each.peer.kind])
    ]


def _admit(rules: RuleIndex, traffic: Traffic, family: PeerKind, network: str) -> bool:
    """Whether the rules together allow all of this traffic from each public address there."""
    asked = Rule(traffic, Peer(family, network))
    return is_covered_by(asked, list(rules.overlapping(asked)), _NOT_PUBLIC[family])
