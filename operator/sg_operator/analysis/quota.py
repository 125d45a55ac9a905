"""Whether a plan is likely to pass EC2's quota of rules in a group."""

from collections.abc import Mapping
from typing import NamedTuple

from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.rule import Direction, PeerKind, Rule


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


def overruns(plan: GroupPlan, list_sizes: Mapping[str, int], quota: int) -> list[Overrun]:
    """Only where something is added: a group that is already larger has a larger quota."""
    after = [
        *(each.rule for each in plan.desired.rules),
        *(each.rule for each in plan.desired.unresolved),
        *(each.rule for each in (*plan.rules.keep, *plan.held)),
    ]
    found = []
    for direction in Direction:
        for family in (PeerKind.IPV4, PeerKind.IPV6):
            counted = [each for each in after if _counts(each, direction, family)]
            total = sum(list_sizes.get(each.peer.value, 1) for each in counted)
            if total > quota and any(_counts(e.rule, direction, family) for e in plan.rules.add):
                found.append(Overrun(direction, family, total, quota))
    return found


def _counts(rule: Rule, direction: Direction, family: PeerKind) -> bool:
    """A group counts in both families. So does a prefix list here, to be on the safe side."""
    return rule.traffic.direction is direction and (
        rule.peer.kind is family or not rule.peer.is_cidr
    )
