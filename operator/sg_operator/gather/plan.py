"""Read one object's group and plan it, knowing what the other objects there need."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from more_itertools import map_reduce

from sg_operator.ec2.errors import AwsError
from sg_operator.gather.peers import read_peers
from sg_operator.gather.scope import ReadScope, problem_of, scope_of
from sg_operator.gather.target import find_target, target_of
from sg_operator.model.aims import aims_at
from sg_operator.model.base.names import RULE_SET_KIND
from sg_operator.model.base.problem import ProblemError, Reason
from sg_operator.model.desired import Desired
from sg_operator.model.group import takeover
from sg_operator.model.group.choose import Action, Choice, may_have_rules, refusal_without_reading
from sg_operator.model.group.claims import (
    awaited_claims,
    claim_of,
    new_owners_claim,
    other_clusters_claims,
    rule_set_kept_for,
)
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.group.planner import plan_group
from sg_operator.model.group.snapshot import Claim, Peers, Snapshot, rules_of_new_group
from sg_operator.model.group.target import Target, choose_target, on_former_target, target_fits
from sg_operator.model.live import LiveGroup, LiveRule, Owner
from sg_operator.model.live_index import By, rules_having, values_in
from sg_operator.model.rule import Rule
from sg_operator.model.stored.history import History
from sg_operator.model.stored.with_rules import ResourceWithRules


async def read_plan(scope: ReadScope, choice: Choice, leaving: Desired | None = None) -> GroupPlan:
    """Plan the chosen group. If something cannot be read, the plan is a refusal that says so.

    `leaving` is what a rule set wants in a former target.
    """
    if choice.action is Action.REFUSE:
        return await _plan_refused(scope, choice)
    try:
        account = choice.group.account if choice.group else await scope.find.account()
        snapshot = await read_snapshot(scope, choice, account, leaving=leaving)
        if refusal := _refusal_after_takeover(snapshot):
            return empty_plan(scope, refusal)
        return await plan_among_others(scope, snapshot)
    except (ProblemError, AwsError) as error:
        problems = [*choice.problems, problem_of(error)]
        return empty_plan(scope, replace(choice, action=Action.REFUSE, problems=problems))


def _refusal_after_takeover(snapshot: Snapshot) -> Choice | None:
    """The refusal of a rule set whose rules show that another cluster has taken them over."""
    request = snapshot.request
    if not request.rule_owner or request.resource.deleting:
        return None
    taken = rules_having(snapshot.rules, By.TAKEN_FROM, [request.owner.cluster])
    status = takeover.noting_loss(request, snapshot.choice.status, [*taken, *snapshot.to_take])
    problem = takeover.stop_problem(request, status)
    return Choice.refusal(status, problem) if problem else None


def empty_plan(scope: ReadScope, refusal: Choice) -> GroupPlan:
    """The plan of a refused object: it changes nothing, and carries the refusal's problems."""
    return plan_group(_snapshot_without_peers(scope, refusal))


async def read_snapshot(
    scope: ReadScope,
    choice: Choice,
    account: str,
    earlier: Snapshot | None = None,  # from this reconcile, whose lookups still stand
    leaving: Desired | None = None,
) -> Snapshot:
    """Read a group's rules and their peers into a Snapshot, which is the planner's input.

    A group that is yet to be created has EC2's default rules. `leaving` is what a rule set wants in
    a former target, and then no peers are read. Other objects' claims are left to
    `plan_among_others`.
    """
    group, freshness = choice.group, scope.views.freshness
    may_be_stale = bool(group and freshness.may_be_stale(group.id))
    if group:
        rules = await scope.find.rules(group.id, expect_some=group.has_rules and not earlier)
    else:
        rules = rules_of_new_group(await scope.find.is_dual_stack(choice.vpc_id))
    to_take: list[LiveRule] = []
    if group and choice.action is Action.USE:
        rules, to_take = takeover.with_rules_taken(scope.request, group, rules)
    may_hide_rules = bool(group and _may_hide_rules(scope, group.id, rules))
    peers = Peers()
    if not (leaving := earlier.leaving if earlier else leaving):
        peers = await read_peers(scope, choice, account, rules, earlier.peers if earlier else None)
    return Snapshot(
        scope.request,
        choice,
        peers,
        scope.views.now(),
        account,
        rules,
        may_be_stale,
        may_hide_rules=may_hide_rules,
        removed_ids=freshness.removed_rule_ids(group.id) if group and may_be_stale else (),
        leaving=leaving,
        may_retag=not group or freshness.may_retag(group.id),
        to_take=to_take,
        is_forecast=scope.views.is_forecast,
    )


async def plan_among_others(scope: ReadScope, snapshot: Snapshot) -> GroupPlan:
    """Plan a snapshot. The other objects' claims are read only if they could change the plan."""
    plan, group = plan_group(snapshot), snapshot.choice.group
    if not (group and (contested := plan.contested)):
        return plan
    traced, target = replace(snapshot, rules=plan.traced), target_of(scope.views, group)
    claims = await _read_claims(scope, traced, target, list(dict.fromkeys(contested)))
    # The other cluster would remove a held rule that it was handed, so that one stays where it is.
    not_held = replace(snapshot, rules=[live for live in contested if live not in plan.held])
    claims += filter(None, [new_owners_claim(not_held, claims)])
    return plan_group(replace(snapshot, claims=claims)) if claims else plan


def _snapshot_without_peers(
    scope: ReadScope, choice: Choice, rules: Sequence[LiveRule] = ()
) -> Snapshot:
    return Snapshot(scope.request, choice, Peers(), scope.views.now(), rules=rules)


def _may_hide_rules(scope: ReadScope, group_id: str, shown: Sequence[LiveRule]) -> bool:
    """Whether a rule set may have made a rule that is too new to be among those `shown`.

    The evidence includes the rules that its status records as its own and that the read lacks.
    """
    if (rule_set := scope.request.rule_owner) is None:
        return False
    history, shown_ids = History(scope.request.resource.status), values_in(shown, By.ID)
    recorded = history.forms_by_id if history.status.id == group_id else {}
    unseen = {
        rule_id: fingerprint
        for rule_id, fingerprint in recorded.items()
        if rule_id not in shown_ids and not history.records[fingerprint].shared
    }
    return scope.views.freshness.may_hide_rules_of(rule_set, group_id, unseen, shown_ids)


async def _plan_refused(scope: ReadScope, refusal: Choice) -> GroupPlan:
    """Plan a refused object: nothing changes, except that its rules still expire on time.

    The result has one plan in `expiring` for each group in which the object has rules.
    """
    try:
        groups = await _groups_with_rules(scope, refusal)
    except AwsError as error:
        refusal, groups = replace(refusal, problems=[*refusal.problems, error.problem()]), []
    choices = (
        replace(on_former_target(refusal.status, group), action=Action.EXPIRE) for group in groups
    )
    expiring = [await read_plan(scope, choice) for choice in choices]
    stopped = (plan for plan in expiring if plan.snapshot.choice.status.taken_over_by)
    return next(stopped, None) or replace(empty_plan(scope, refusal), expiring=tuple(expiring))


async def _groups_with_rules(scope: ReadScope, refusal: Choice) -> list[LiveGroup]:
    """Find the groups in which a refused object has rules.

    The object may have lost its status, so ownership tags are searched too.
    """
    request, status, find = scope.request, refusal.status, scope.find
    if not may_have_rules(request, refusal):
        return []
    if not request.rule_owner:
        tagged = [refusal.group] if refusal.group else await find.groups_of(scope.key)
        own = (group for group in tagged if group.owner == request.owner)
        return [group for group in own if not status.owned or group.id == status.id]
    group_ids = set(status.group_ids)
    if request.resource.deleting or refusal_without_reading(request, status):
        group_ids.update(await find.groups_with_rules_of(request.owner))
    return list(filter(None, await asyncio.gather(*map(find.group, sorted(group_ids)))))


async def _read_claims(
    scope: ReadScope, snapshot: Snapshot, target: Target, contested: Sequence[LiveRule]
) -> list[Claim]:
    """Work out which of the contested rules other objects still need, so that those rules stay.

    Claims come from the group's owner and rule sets, from rule sets that rules' tags name and
    whose specs cannot be seen, and from objects that may yet be restored from a backup.
    """
    objects, cluster = scope.views.objects, scope.views.settings.cluster_name
    if not scope.request.rule_owner:  # it counts as the owner even if it is only about to adopt
        target = target._replace(owner=scope.request)
    rules_by_maker = map_reduce(snapshot.rules, lambda live: live.owner, lambda live: live.rule)
    sharers = {rule_set_kept_for(live, cluster) for live in contested}
    named = (each for each in (*rules_by_maker, *sharers) if each and each.cluster == cluster)
    aims = aims_at(target.group, target.owner.resource.key if target.owner else None)
    others: list[ResourceWithRules] = [
        rule_set
        for rule_set in objects.rule_sets_on(
            target.group.id, *aims, also=(each.rule_set_key for each in named), needing=contested
        )
        if not target.refusal_of(rule_set.key.namespace)
    ]
    others += [target.owner.resource] if target.owner else []
    # With only these rules to look at, a claim costs the same however large the group is.
    narrowed = replace(snapshot, rules=contested)
    claim_reads = (
        _read_claim(scope, other, narrowed, target) for other in others if other.key != scope.key
    )
    tagged_rules = defaultdict[Owner | None, list[Rule]](list, rules_by_maker)
    if scope.views.is_forecast:  # the files may also lack a rule set that only shares a rule
        for live in snapshot.rules:
            tagged_rules[rule_set_kept_for(live, cluster)].append(live.rule)
    unseen = [
        Claim(rule_set, dict.fromkeys(rules), can_inherit=False)
        for rule_set, rules in tagged_rules.items()
        if rule_set and rule_set.cluster == cluster
        if not (objects.sees(rule_set.rule_set_key) or target.refusal_of(rule_set.namespace))
    ]

    def is_absent(rule_set: Owner | None) -> bool:
        """Whether a rule set, or for None the group's owner, is missing from the cluster.

        A rule set that comes back invalid counts as missing: it cannot look after its rules.
        """
        if rule_set is None:
            return target.owner is None and target.group.owner is not None
        found = objects.rule_sets_on(also=[key := rule_set.rule_set_key])
        return objects.sees(key) and all(
            resource.errors and not resource.status.owned for resource in found
        )

    def has_moved(theirs: Owner) -> bool:
        return any(
            resource.is_ready and resource.status.owned and target.group.id != resource.status.id
            for resource in objects.rule_sets_on(also=[theirs.rule_set_key])
        )

    # Decided before any read, or an object that arrives meanwhile would be in neither list.
    awaited = awaited_claims(snapshot, is_absent, lost_crd=objects.awaits_restore(RULE_SET_KIND))
    awaited += other_clusters_claims(snapshot, has_moved)
    return [*filter(None, await asyncio.gather(*claim_reads)), *unseen, *awaited]


async def _read_claim(
    own_scope: ReadScope, other: ResourceWithRules, snapshot: Snapshot, target: Target
) -> Claim | None:
    """Work out which rules one other object needs in the target's group, from its own spec.

    Its peers are read only if it uses the group or is about to. Otherwise its claim rests on its
    status and the rules' tags. Returns None if it has nothing to do with the group.
    """
    scope, group = scope_of(own_scope.views, other), target.group
    scope = (
        replace(scope, find=own_scope.find) if scope.find.place == own_scope.find.place else scope
    )
    request, status = scope.request, scope.status
    choice = refusal_without_reading(request, status)
    if not request.rule_owner or (status.owned and group.id in (status.former_ids or ())):
        choice = choice or Choice(Action.USE, status, (), group, group.name, group.vpc_id)
    elif target_fits(request, target) and await _is_attaching(scope, group):
        # Whether its class is ready for it decides when it starts, and not what it will need.
        choice = choice or choose_target(replace(request, group_class=None), status, target)
    elif not (group.id in status.group_ids or other.errors or other.reason is None):
        return None  # one that is not reconciled yet may have been restored while it moved
    elif not choice and status.owned and status.id == group.id:  # its spec can still end a grant
        choice = replace(on_former_target(status, group), action=Action.EXPIRE)
    other_snapshot = _snapshot_without_peers(
        scope, choice or Choice.refusal(status), snapshot.rules
    )
    if other_snapshot.choice.action is not Action.REFUSE:
        peers = await read_peers(scope, other_snapshot.choice, group.account, snapshot.rules)
        other_snapshot = replace(other_snapshot, peers=peers, account=group.account)
    return claim_of(other_snapshot, group.id)


async def _is_attaching(scope: ReadScope, group: LiveGroup) -> bool:
    """Whether a rule set whose target may mean this group has rules here, or is about to.

    One whose target is ambiguous or another group never will, so it must keep nothing open.
    """
    if group.id in scope.status.group_ids:
        return True
    try:
        return (await find_target(scope)).id == group.id
    except ProblemError:
        return scope.request.resource.reason in (None, Reason.PROGRESSING)  # the read may be stale
    except AwsError:
        return True
