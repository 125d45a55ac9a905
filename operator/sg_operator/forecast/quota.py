"""What is left of a plan in a group that has room for only so many rules."""

from collections.abc import Mapping
from dataclasses import replace

from more_itertools import flatten, map_reduce

from sg_operator.analysis.quota import usage
from sg_operator.model.base.problem import Reason
from sg_operator.model.desired import DesiredRule, delayed
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import LivePrefixList, LiveRule
from sg_operator.model.plan import can_become
from sg_operator.model.rule import Rule


def within_quota(plan: GroupPlan, lists: Mapping[str, LivePrefixList], quota: int) -> GroupPlan:
    """Follow the operator's order: add, remove what nothing holds, and modify held rules in place.

    An addition that does not fit becomes unresolved, and so holds what it would have replaced.
    """
    if not plan.rules.add:
        return plan
    room = _Room(plan, lists, quota)
    # The operator sends together the rules that end together, so those get the room first.
    by_end = map_reduce(plan.rules.add, lambda wanted: wanted.expires_at)
    missing, staying = [*flatten(by_end.values())], [*plan.rules.remove]
    while True:
        missing = [wanted for wanted in missing if not room.take(wanted.rule)]
        if not missing:
            return plan
        outstanding = plan.outstanding(wanted.rule for wanted in missing)
        blockers = {
            live: list(plan.blocking_additions(live, outstanding))
            for live in [*staying, *plan.held]
        }
        if free := [live for live in staying if not blockers[live]]:
            staying = [live for live in staying if blockers[live]]
            room.give_back(free)
        elif rewrite := _rewrite_among(missing, staying, blockers):
            missing.remove(rewrite[0])
            staying.remove(rewrite[1])
        else:
            return _without(plan, missing, {live: blockers[live][0] for live in staying})


class _Room:
    def __init__(self, plan: GroupPlan, lists: Mapping[str, LivePrefixList], quota: int) -> None:
        self._lists, self._quota = lists, quota
        self._used = usage((live.rule for live in plan.snapshot.rules), lists)
        # A group that is already larger has a larger quota, of which nothing is known.
        self._unlimited = {pool for pool, used in self._used.items() if used > quota}

    def take(self, rule: Rule) -> bool:
        needed = usage([rule], self._lists)
        limited = needed.keys() - self._unlimited
        fits = all(self._used[pool] + needed[pool] <= self._quota for pool in limited)
        self._used.update(needed if fits else ())
        return fits

    def give_back(self, rules: list[LiveRule]) -> None:
        self._used.subtract(usage((live.rule for live in rules), self._lists))


def _rewrite_among(
    missing: list[DesiredRule], held: list[LiveRule], blockers: Mapping[LiveRule, list[Rule]]
) -> tuple[DesiredRule, LiveRule] | None:
    by_rule = {wanted.rule: wanted for wanted in missing}
    pairs = sorted((rule, live.rule, live) for live in held for rule in blockers[live])
    for rule, _, live in pairs:
        if rule in by_rule and can_become(live.rule, rule, blockers[live]):
            return by_rule[rule], live
    return None


def _without(
    plan: GroupPlan, missing: list[DesiredRule], held: Mapping[LiveRule, Rule]
) -> GroupPlan:
    refused = [delayed(each, "the group has no room", Reason.QUOTA_EXCEEDED) for each in missing]
    desired = replace(plan.desired, unresolved=[*plan.desired.unresolved, *refused])
    left_out = set(missing)
    fitting = tuple(wanted for wanted in plan.rules.add if wanted not in left_out)
    plan = replace(plan, desired=desired, rules=replace(plan.rules, add=fitting))
    return plan.with_held({**plan.held, **held})
