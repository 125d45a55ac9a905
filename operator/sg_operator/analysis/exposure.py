"""Ingress that a plan opens to public addresses which could not reach that port before."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from sg_operator.analysis.internet import NOT_PUBLIC, has_public_addresses
from sg_operator.model.coverage import EVERYONE, is_covered_by
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.rule import (
    Direction,
    Peer,
    PeerKind,
    Rule,
    Traffic,
)
from sg_operator.model.rule_index import RuleIndex


class Exposure(NamedTuple):
    rule: Rule
    everyone: bool  # alone, or together with the group's other rules

    def __str__(self) -> str:
        whom = "the whole internet" if self.everyone else "public addresses"
        return f"opens to {whom}: {self.rule}"


def exposures(plan: GroupPlan) -> list[Exposure]:
    """An addition with no room counts: the operator makes it as soon as EC2 lets it."""
    waiting = [refused.rule for refused in plan.without_room]
    added = _public([*(wanted.rule for wanted in plan.rules.add), *waiting])
    if not added:
        return []
    before = RuleIndex(_public(each.rule for each in plan.snapshot.rules))
    after = RuleIndex(_public([*plan.rules_after(), *waiting]))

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
        if each.traffic.direction is Direction.INGRESS and has_public_addresses(each.peer)
    ]


def _admit(rules: RuleIndex, traffic: Traffic, family: PeerKind, network: str) -> bool:
    """Whether the rules together allow all of this traffic from each public address there."""
    asked = Rule(traffic, Peer(family, network))
    return is_covered_by(asked, list(rules.overlapping(asked)), NOT_PUBLIC[family])
