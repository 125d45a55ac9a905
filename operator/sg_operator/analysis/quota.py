"""Whether a plan is likely to pass EC2's quota of rules in a group."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import LivePrefixList
from sg_operator.model.rule import Direction, PeerKind, Rule

Pool = tuple[Direction, PeerKind]  # the quota applies to each apart


class Overrun(NamedTuple):
    direction: Direction
    family: PeerKind
    rules: int
    quota: int

    def __str__(self) -> str:
        family = "IPv4" if self.family is PeerKind.IPV4 else "IPv6"
        return (
            f"likely over the quota: {self.direction} counts as {self.rules} {family} rules,"
            f" and {self.quota} are allowed (--rule-quota)"
        )


def overruns(plan: GroupPlan, lists: Mapping[str, LivePrefixList], quota: int) -> list[Overrun]:
    """Only where something is added: a group that is already larger has a larger quota."""
    after = [*plan.rules_after(), *(each.rule for each in plan.desired.unresolved)]
    added = usage([*(e.rule for e in plan.rules.add), *(e.rule for e in plan.without_room)], lists)
    return [
        Overrun(*pool, count, quota)
        for pool, count in sorted(usage(after, lists).items(), key=_ingress_first)
        if count > quota and pool in added
    ]


def usage(rules: Iterable[Rule], lists: Mapping[str, LivePrefixList]) -> Counter[Pool]:
    """A group counts in both families. So does an unknown prefix list, to be on the safe side."""
    counts: Counter[Pool] = Counter()
    for traffic, peer in rules:
        listed = lists.get(peer.value)
        only = peer.kind if peer.is_cidr else listed.family if listed else None
        for family in [only] if only else (PeerKind.IPV4, PeerKind.IPV6):
            counts[traffic.direction, family] += (listed and listed.weight) or 1
    return counts


def _ingress_first(entry: tuple[Pool, int]) -> tuple[bool, PeerKind]:
    (direction, family), _ = entry
    return direction is Direction.EGRESS, family
