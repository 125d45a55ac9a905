"""Whether a plan is likely to pass EC2's quota of rules in a group."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sg_operator.model.group.max_rules import Stage
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import LivePrefixList
from sg_operator.model.rule import IP_FAMILIES, Direction, PeerKind, Rule

Pool = tuple[Direction, PeerKind]  # the quota applies to each apart


class Overrun(NamedTuple):
    """A direction and IP version in which a group would have more rules than the quota."""

    direction: Direction
    family: PeerKind
    rules: int
    quota: int
    is_own: bool = False  # the quota is the group's MaxRules, and not the account's

    def __str__(self) -> str:
        family = "IPv4" if self.family is PeerKind.IPV4 else "IPv6"
        source = "the group's MaxRules" if self.is_own else "--rule-quota"
        return (
            f"likely over the quota: {self.direction} counts as {self.rules} {family} rules,"
            f" and {self.quota} are allowed ({source})"
        )


def overruns(plan: GroupPlan, lists: Mapping[str, LivePrefixList], quota: int) -> list[Overrun]:
    """Where the group would be over its quota after the plan. `quota` is the account's.

    Only pools to which something is added count: a group that is already larger has a larger quota.
    If the group's own limit changes, all pools count, since EC2 refuses one that is too small.
    """
    if not (plan.rules.add or plan.without_room or plan.max_rules):
        return []
    own = plan.max_rules.new if plan.max_rules else plan.snapshot.choice.max_rules
    quota = own or quota
    after = [*plan.rules_after(), *(failure.rule for failure in plan.desired.unresolved)]
    added = usage(
        [
            *(wanted.rule for wanted in plan.rules.add),
            *(refused.rule for refused in plan.without_room),
        ],
        lists,
    )
    return [
        Overrun(*pool, count, quota, is_own=bool(own))
        for pool, count in sorted(usage(after, lists).items(), key=_ingress_first)
        if count > quota and (pool in added or plan.max_rules)
    ]


def room_of(plan: GroupPlan, quota: int) -> int | None:
    """The group's own limit while rules are added, or None if that is the account's `quota`."""
    if (limit := plan.max_rules) is None:
        return plan.snapshot.choice.max_rules
    if limit.stage is Stage.FAILED:
        return limit.old
    return (
        limit.new if limit.goes_first else max(limit.old, limit.new, key=lambda own: own or quota)
    )


def usage(rules: Iterable[Rule], lists: Mapping[str, LivePrefixList]) -> Counter[Pool]:
    """How many rules these count as against the quota, by direction and IP version.

    A group counts in both versions. So does an unknown prefix list, to be on the safe side.
    """
    counts: Counter[Pool] = Counter()
    alike = Counter(
        (traffic.direction, kind, value if value in lists else "")
        for traffic, (kind, value) in rules
    )
    for (direction, kind, list_id), number in alike.items():
        prefix_list = lists.get(list_id)
        only = kind if kind in IP_FAMILIES else prefix_list.family if prefix_list else None
        for family in [only] if only else IP_FAMILIES:
            counts[direction, family] += number * ((prefix_list and prefix_list.weight) or 1)
    return counts


def _ingress_first(entry: tuple[Pool, int]) -> tuple[bool, PeerKind]:
    (direction, family), _ = entry
    return direction is Direction.EGRESS, family
