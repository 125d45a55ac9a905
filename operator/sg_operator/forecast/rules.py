"""Plan each object's rules and apply the plan in memory, until nothing is left to do."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from sg_operator.forecast.cluster import Cluster
from sg_operator.forecast.quota import within_quota
from sg_operator.gather.plan import read_plan
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import KIND
from sg_operator.model.desired import Desired
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.group.planner import plan_group
from sg_operator.model.group.problems import problems_of
from sg_operator.model.group.status import derive_status
from sg_operator.model.group.target import desired_on_former_target, on_former_target
from sg_operator.model.live import LivePrefixList
from sg_operator.model.lookup import Failure
from sg_operator.model.plan import Plan
from sg_operator.model.rule import SELF, PeerKind

_MAX_ROUNDS = 10  # a rule can pass through the hands of several objects before it goes


class RuleForecast:
    """Objects that share a group take turns there, and see what the others have done."""

    def __init__(self, cluster: Cluster, choices: Mapping[Key, Choice], quota: int) -> None:
        self._cluster, self._choices, self._quota = cluster, dict(choices), quota
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._plans: dict[Key, dict[str, list[GroupPlan]]] = defaultdict(dict)  # by group ID
        self._changes = 0
        self.lists: dict[str, LivePrefixList] = {}  # those that the plans name, if EC2 shows them

    async def run(self, leaving: Collection[Key]) -> None:
        """`leaving` has the rule sets that are deleted, and take their rules back."""
        # A new group's object goes first, as it would. Another's sees what its rule sets let go of.
        keys = sorted(self._choices, key=lambda key: (not self._creates(key), key.kind == KIND))
        group_ids = {key: self._cluster.scope(key).status.group_ids for key in (*keys, *leaving)}
        parties = Counter(group_id for ids in group_ids.values() for group_id in ids)
        sharing = {key: None for key in keys if any(parties[each] > 1 for each in group_ids[key])}
        await asyncio.gather(*(self._reconcile(key, sharing) for key in keys))
        await asyncio.gather(*map(self._delete, leaving))
        for _ in range(_MAX_ROUNDS):
            changes = self._changes
            await asyncio.gather(*(self._reconcile(key, sharing) for key in sharing))
            if self._changes == changes:
                break

    def plans_of(self, key: Key) -> list[GroupPlan]:
        """One plan for each group, with all that the object does there. Its own comes first."""
        return [_as_one(plans) for plans in self._plans[key].values()]

    def _creates(self, key: Key) -> bool:
        return self._choices[key].action is Action.CREATE

    async def _reconcile(self, key: Key, sharing: Collection[Key]) -> None:
        cluster, choice = self._cluster, self._choices[key]
        plan = await self._plan_and_apply(key, choice)
        for expiring in plan.expiring:
            if expiring.rules:
                await self._plan_and_apply(key, expiring.snapshot.choice)
        scope, former_ids = cluster.scope(key), choice.status.former_ids or []
        if plan.action is Action.REFUSE or not (key in sharing or former_ids):
            return
        is_enforced = not scope.request.only_observes
        if is_enforced:  # the others go by the status that it has afterwards
            group = await scope.find.group(scope.status.id or "")
            choice = replace(choice, action=Action.USE, group=group, status=scope.status)
            plan = await self._plan_and_apply(key, choice)
        remaining = await self._leave(
            key, former_ids, desired_on_former_target(plan, is_forecast=not is_enforced)
        )
        if is_enforced:
            status = scope.status.but(former_ids=remaining or None)
            cluster.store(
                key, status := derive_status(plan, status, problems_of(plan), scope.request.now)
            )
            self._choices[key] = replace(choice, status=status)

    async def _leave(self, key: Key, group_ids: Sequence[str], desired: Desired) -> list[str]:
        """Take a rule set's rules back from those groups, and return the ones that keep some."""
        scope, remaining = self._cluster.scope(key), []
        for group in filter(None, await asyncio.gather(*map(scope.find.group, group_ids))):
            await self._plan_and_apply(key, on_former_target(scope.status, group), desired)
            if desired.unresolved or scope.request.own_among(await scope.find.rules(group.id)):
                remaining.append(group.id)
        return remaining

    async def _delete(self, key: Key) -> None:
        await self._leave(key, await self._cluster.hosts_of(key), Desired(()))
        self._cluster.objects.remove(key)

    async def _plan_and_apply(
        self, key: Key, choice: Choice, leaving: Desired | None = None
    ) -> GroupPlan:
        scope, group_id = self._cluster.scope(key), choice.group.id if choice.group else str(key)
        ec2 = self._cluster.ec2_for(scope.request.resource)
        async with self._locks[group_id]:
            plan = _naming_itself(await read_plan(scope, choice, leaving))
            if plan.action is Action.REFUSE:
                return plan
            peers = [live.rule.peer for live in plan.snapshot.rules]
            peers += (wanted.rule.peer for wanted in plan.rules.add)
            if list_ids := {peer.value for peer in peers if peer.kind is PeerKind.PREFIX_LIST}:
                self.lists |= await ec2.prefix_lists(sorted(list_ids))
            plan = within_quota(plan, self.lists, self._quota)
            if plan.touches_rules and not scope.request.only_observes:
                ec2.apply(plan, group_id)
                self._changes += 1
        plans = self._plans[key].setdefault(group_id, [])
        plans[:] = [plan] if scope.request.only_observes else [*plans, plan]
        return plan


def _naming_itself(plan: GroupPlan) -> GroupPlan:
    """The plan of a new group calls it `self`, even where a lookup has found it by its tags."""
    snapshot = plan.snapshot
    if plan.action is not Action.CREATE or not snapshot.peers.answers:
        return plan
    own_id = str(snapshot.request.resource.key)
    answers = {
        lookup: answer
        if isinstance(answer, Failure)
        else [
            match._replace(peer=SELF) if match.peer.value == own_id else match for match in answer
        ]
        for lookup, answer in snapshot.peers.answers.items()
    }
    return plan_group(replace(snapshot, peers=replace(snapshot.peers, answers=answers)))


def _as_one(plans: Sequence[GroupPlan]) -> GroupPlan:
    """The first plan, with what later ones did once other objects had had their turn."""
    first, *later = plans
    if not later:
        return first
    last, was = later[-1], {(live.id, live.rule): live for live in first.snapshot.rules}
    removed = (live for plan in plans for live in plan.rules.remove)
    gone = {was[live.id, live.rule] for live in removed if (live.id, live.rule) in was}
    added = {wanted.rule: wanted for plan in plans for wanted in plan.rules.add}
    described = {each.live.id: each for plan in plans for each in plan.rules.describe}
    handed = {live: plan.claimed[live] for plan in plans for live in plan.handovers}
    by_rule = attrgetter("rule")
    rules = Plan(
        add=tuple(sorted(added.values(), key=by_rule)),
        describe=tuple(described.values()),
        remove=tuple(sorted(gone, key=by_rule)),
        keep=tuple(live for live in last.rules.keep if (live.id, live.rule) in was),
    )
    return replace(
        first,
        desired=first.desired if first.action is Action.CREATE else last.desired,
        rules=rules,
        held=last.held,
        claimed={**last.claimed, **handed},
        traces={**last.traces, **first.traces},
    )
