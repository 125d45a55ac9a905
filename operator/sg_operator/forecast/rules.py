"""Plan each object's rules and apply the plan in memory, until nothing is left to do."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Container, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from operator import attrgetter

from sg_operator.forecast.cluster import Cluster
from sg_operator.forecast.quota import within_quota
from sg_operator.gather.plan import read_plan
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import KIND
from sg_operator.model.base.problem import Problem, Reason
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
from sg_operator.model.stored.history import History

_MAX_ROUNDS = 10  # a rule can be handed from object to object before it is removed
_RETAINING = Problem(Reason.DELETION_BLOCKED, "Its expired rules go first.")


class RuleForecast:
    """Simulates the reconciles of all objects' rules.

    Objects that share a group take whole turns there, so each sees both the rules and the status
    that the others have left.
    """

    def __init__(self, cluster: Cluster, quota: int) -> None:
        self._cluster, self._quota = cluster, quota
        self._choices: dict[Key, Choice] = {}
        # By group ID. A refused object also plans in groups where it takes no turn.
        self._turn_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._plan_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._plans: dict[Key, dict[str, list[GroupPlan]]] = defaultdict(dict)  # by group ID
        self.unsettled: set[Key] = set()  # the objects that changed something in the last round
        self.removed_ids: set[str] = set()  # of the rules that any object has removed
        self.lists: dict[str, LivePrefixList] = {}  # those that the plans name, if EC2 shows them

    async def expire_before_retaining(self, key: Key) -> None:
        """Remove the expired rules of an object whose deletion leaves its others in EC2."""
        scope = self._cluster.scope(key)
        request, status = scope.request, scope.status
        has_expired = History(status).ended_ids(request.now) or status.overdue_rule_count
        if has_expired and not request.only_observes:
            await self._expire(key, await read_plan(scope, Choice.refusal(status, _RETAINING)))

    async def run(self, choices: Mapping[Key, Choice], leaving: Collection[Key]) -> None:
        """Reconcile every object, then repeat for those that share a group until nothing changes.

        `leaving` has the rule sets that are deleted, and whose rules are removed.
        """
        self._choices |= choices
        # The object of a new group goes first, as it would in the operator. That of an existing
        # group goes after its rule sets, so that it sees which rules they have given up.
        keys = sorted(self._choices, key=lambda key: (not self._creates(key), key.kind == KIND))
        group_ids = {key: self._cluster.scope(key).status.group_ids for key in (*keys, *leaving)}
        objects_per_group = Counter(group_id for ids in group_ids.values() for group_id in ids)
        sharing = {
            key: None
            for key in keys
            if any(objects_per_group[group_id] > 1 for group_id in group_ids[key])
        }
        previews = await asyncio.gather(*map(self._read_ahead, sharing))
        last = {plan.snapshot.request.resource.key for plan in previews if _has_no_claim(plan)}
        await asyncio.gather(*(self._take_turn(key, sharing) for key in keys if key not in last))
        await asyncio.gather(*map(self._delete_rule_set, leaving))
        if last:
            await self._settle({key: None for key in sharing if key not in last})
        await self._settle(sharing)

    def plans_of(self, key: Key) -> list[GroupPlan]:
        """An object's plans, merged into one for each group. Its present group's comes first."""
        return [_merge_plans(plans, self.removed_ids) for plans in self._plans[key].values()]

    async def _read_ahead(self, key: Key) -> GroupPlan:
        """Plan an object and apply nothing, so that the reads for its turn share others' calls."""
        scope = self._cluster.scope(key)
        await asyncio.gather(*map(scope.find.rules, scope.status.group_ids))
        return await read_plan(scope, self._choices[key])

    async def _settle(self, sharing: Collection[Key]) -> None:
        """Reconcile these objects until a round changes nothing, or leave some in `unsettled`."""
        for _ in range(_MAX_ROUNDS):
            self.unsettled.clear()
            await asyncio.gather(*(self._take_turn(key, sharing) for key in sharing))
            if not self.unsettled:
                break

    @asynccontextmanager
    async def _turn_in(self, group_ids: Iterable[str]) -> AsyncIterator[None]:
        """Keep other objects out of these groups. They are locked in order, against deadlock."""
        async with AsyncExitStack() as locks:
            for group_id in sorted(set(group_ids)):
                await locks.enter_async_context(self._turn_locks[group_id])
            yield

    async def _take_turn(self, key: Key, sharing: Collection[Key]) -> None:
        async with self._turn_in(self._cluster.scope(key).status.group_ids):
            await self._reconcile(key, sharing)

    def _creates(self, key: Key) -> bool:
        return self._choices[key].action is Action.CREATE

    async def _reconcile(self, key: Key, sharing: Collection[Key]) -> None:
        """Simulate one reconcile: apply the object's plan, and clean up its former targets.

        If it shares its group (it is in `sharing`) or has former targets, an enforced object is
        planned again and its status is stored, since later plans depend on that status.
        """
        cluster, choice = self._cluster, self._choices[key]
        plan = await self._plan_and_apply(key, choice)
        await self._expire(key, plan)
        scope, former_ids = cluster.scope(key), choice.status.former_ids or []
        if plan.action is Action.REFUSE or not (key in sharing or former_ids):
            return
        is_enforced = not scope.request.only_observes
        if is_enforced:  # the others go by the status that it has afterwards
            group = await scope.find.group(scope.status.id or "")
            before, choice = (
                choice,
                replace(choice, action=Action.USE, group=group, status=scope.status),
            )
            if plan.touches_rules or choice != before:  # or the plan would be the same
                plan = await self._plan_and_apply(key, choice)
        remaining = await self._leave_groups(
            key, former_ids, desired_on_former_target(plan, is_forecast=not is_enforced)
        )
        if is_enforced:
            status = scope.status.but(former_ids=remaining or None)
            status = derive_status(plan, status, problems_of(plan), scope.request.now)
            if status.provenance != scope.status.provenance:  # it may have let go of a rule
                self.unsettled.add(key)
            cluster.store(key, status)
            self._choices[key] = replace(choice, status=status)

    async def _expire(self, key: Key, plan: GroupPlan) -> None:
        """Remove the rules that the plan of a refused object has found to be expired."""
        for expiring in plan.expiring:
            if expiring.rules:
                await self._plan_and_apply(key, expiring.snapshot.choice)

    async def _leave_groups(
        self, key: Key, group_ids: Sequence[str], desired: Desired
    ) -> list[str]:
        """Remove a rule set's rules from these groups, except what `desired` keeps there.

        Returns the IDs of the groups that it cannot leave yet.
        """
        scope, remaining = self._cluster.scope(key), []
        for group in filter(None, await asyncio.gather(*map(scope.find.group, group_ids))):
            await self._plan_and_apply(key, on_former_target(scope.status, group), desired)
            if desired.unresolved or scope.request.own_among(await scope.find.rules(group.id)):
                remaining.append(group.id)
        return remaining

    async def _delete_rule_set(self, key: Key) -> None:
        group_ids = await self._cluster.groups_with_rules_of(key)
        await asyncio.gather(*map(self._cluster.scope(key).find.rules, group_ids))  # in one call
        async with self._turn_in(group_ids):
            await self._leave_groups(key, group_ids, Desired(()))
            self._cluster.objects.remove(key)

    async def _plan_and_apply(
        self, key: Key, choice: Choice, leaving: Desired | None = None
    ) -> GroupPlan:
        """Plan an object's rules in one group, within the quota, and apply the plan in memory.

        The plan is also kept for the report. An observed or paused object applies nothing, so only
        its latest plan is kept. `leaving` is what a rule set wants in a former target.
        """
        scope, group_id = self._cluster.scope(key), choice.group.id if choice.group else str(key)
        ec2 = self._cluster.ec2_for(scope.request.resource)
        async with self._plan_locks[group_id]:
            plan = _with_self_as_peer(await read_plan(scope, choice, leaving))
            if plan.action is Action.REFUSE:
                return plan
            peers = [live.rule.peer for live in plan.snapshot.rules]
            peers += (wanted.rule.peer for wanted in plan.rules.add)
            if list_ids := {peer.value for peer in peers if peer.kind is PeerKind.PREFIX_LIST}:
                self.lists |= await ec2.prefix_lists(sorted(list_ids))
            plan = within_quota(plan, self.lists, self._quota)
            if plan.touches_rules and not scope.request.only_observes:
                ec2.apply(plan, group_id)
                self.unsettled.add(key)
                self.removed_ids.update(live.id for live in plan.rules.remove)
        plans = self._plans[key].setdefault(group_id, [])
        plans[:] = [plan] if scope.request.only_observes else [*plans, plan]
        return plan


def _has_no_claim(plan: GroupPlan) -> bool:
    """Whether an object counts on another's rule that its class forbids, and so cannot keep it.

    Such an object goes last. If the rule has gone by then, it holds what that was to replace.
    """
    snapshot = plan.snapshot
    forbidden = (live for live in snapshot.rules if live.rule in plan.desired.barred)
    return plan.action is not Action.CREATE and not all(map(snapshot.is_own, forbidden))


def _with_self_as_peer(plan: GroupPlan) -> GroupPlan:
    """Plan a new group again, with `self` in place of each lookup's match of that group.

    The group has only a placeholder ID, which a lookup by tags can find.
    """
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


def _merge_plans(plans: Sequence[GroupPlan], removed_ids: Container[str]) -> GroupPlan:
    """Merge an object's successive plans for one group into one, for the report.

    The result starts from the first plan's snapshot and has the changes of them all. Only rules
    that were there at the start count as removed or kept. A rule in `removed_ids` goes in the end,
    so it does not count as handed over.
    """
    first, *later = plans
    if not later:
        return first
    last, original = later[-1], {(live.id, live.rule): live for live in first.snapshot.rules}
    removed = (live for plan in plans for live in plan.rules.remove)
    removed_originals = {
        original[live.id, live.rule] for live in removed if (live.id, live.rule) in original
    }
    added = {wanted.rule: wanted for plan in plans for wanted in plan.rules.add}
    described = {change.live.id: change for plan in plans for change in plan.rules.describe}
    handed_over = {live: plan.claimed[live] for plan in plans for live in plan.handovers}
    handed_over = {live: claim for live, claim in handed_over.items() if live.id not in removed_ids}
    by_rule, traces = attrgetter("rule"), {**last.traces, **first.traces}
    rules = Plan(
        add=tuple(sorted(added.values(), key=by_rule)),
        describe=tuple(described.values()),
        remove=tuple(sorted(removed_originals, key=by_rule)),
        keep=tuple(live for live in last.rules.keep if (live.id, live.rule) in original),
    )
    return replace(
        first,
        desired=first.desired if first.action is Action.CREATE else last.desired,
        rules=rules,
        held=last.held,
        # No other object's plan depends on these, so they are not applied, and the last has all.
        tag_edits=tuple(
            edit for edit in last.tag_edits if (edit.live.id, edit.live.rule) in original
        ),
        claimed={**last.claimed, **handed_over},
        traced=[live for live in first.snapshot.rules if live.rule in traces],
        traces=traces,
    )
