"""Plan one object's part of a group, knowing what the other objects there need."""

import asyncio
from dataclasses import replace

from more_itertools import map_reduce

from sg_operator.ec2.errors import AwsError
from sg_operator.model.base.problem import ProblemError, Reason
from sg_operator.model.desired import Desired
from sg_operator.model.group.choose import Action, Choice, may_have_rules, refusal_without_reading
from sg_operator.model.group.claims import awaited_claims, claim_of
from sg_operator.model.group.plan import GroupPlan, plan_group
from sg_operator.model.group.snapshot import Claim, Snapshot
from sg_operator.model.group.target import Host, choose_target, may_mean, on_former_target
from sg_operator.model.live import LiveGroup, Owner
from sg_operator.model.stored.holder import RuleHolder
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.rules.peers import read_peers
from sg_operator.reconcile.rules.snapshot import problem_of, read_group, without_reading
from sg_operator.reconcile.rules.targets import find_target
from sg_operator.reconcile.scope import Scope


async def read_plan(scope: Scope, choice: Choice, leaving: Desired | None = None) -> GroupPlan:
    """If something cannot be read, that becomes the choice's problem."""
    if choice.action is Action.REFUSE:
        return await _read_expiries(scope, choice)
    try:
        account = choice.group.account if choice.group else await scope.ec2.account()
        read = await read_group(scope, choice, account, leaving=leaving)
        return await plan_among_others(scope, read)
    except (ProblemError, AwsError) as error:
        problems = [*choice.problems, problem_of(error)]
        choice = replace(choice, action=Action.REFUSE, problems=problems)
    return plan_group(without_reading(scope, choice))


async def _read_expiries(scope: Scope, refusal: Choice) -> GroupPlan:
    """The plan of a refused object, whose rules expire all the same."""
    try:
        groups = await _groups_with_rules(scope, refusal)
    except AwsError as error:
        refusal, groups = replace(refusal, problems=[*refusal.problems, error.problem()]), []
    choices = (
        replace(on_former_target(refusal.status, group), action=Action.EXPIRE) for group in groups
    )
    expiring = [await read_plan(scope, choice) for choice in choices]
    return replace(plan_group(without_reading(scope, refusal)), expiring=tuple(expiring))


async def _groups_with_rules(scope: Scope, refusal: Choice) -> list[LiveGroup]:
    """A refused object may have lost its status too, so the tags in EC2 are asked as well."""
    request, status, find = scope.request, refusal.status, scope.find
    if not may_have_rules(request, refusal):
        return []
    if not request.rule_owner:
        tagged = [refusal.group] if refusal.group else await find.groups_of(request.owner)
        return [group for group in tagged if not status.owned or group.id == status.id]
    ids = set(status.group_ids)
    if refusal_without_reading(request, status):
        ids.update(await find.groups_with_rules_of(request.owner))
    return list(filter(None, await asyncio.gather(*map(find.group, sorted(ids)))))


async def plan_among_others(scope: Scope, snapshot: Snapshot) -> GroupPlan:
    """The others' claims are worked out only if they could change the plan."""
    plan, group = plan_group(snapshot), snapshot.choice.group
    if not (group and plan.concerns_others):
        return plan
    claims = await _claims(scope, snapshot, host_of(scope.context, group))
    return plan_group(replace(snapshot, claims=claims)) if claims else plan


def host_of(context: Context, group: LiveGroup) -> Host:
    """A stale read may lack the ownership tags, and a restored object may lack its status."""
    is_ours = group.owner and group.owner.cluster == context.settings.cluster_name
    owner = context.store.get(group.owner.key) if group.owner and is_ours else None
    owner = context.store.owner_of(group.id) if group.owner is None else owner
    return Host(group, Scope.of(context, owner).request if owner else None)


async def _claims(scope: Scope, snapshot: Snapshot, host: Host) -> list[Claim]:
    store, cluster = scope.context.store, scope.context.settings.cluster_name
    if not (scope.request.rule_owner or host.owner):  # it is about to be adopted
        host = host._replace(owner=scope.request)
    made = map_reduce(snapshot.rules, lambda each: each.owner, lambda each: each.rule)
    makers = [each for each in made if each and each.cluster == cluster]
    rule_sets = store.rule_sets_on(host.group.id, None, also=(e.rule_set_key for e in makers))
    others: list[RuleHolder] = [e for e in rule_sets if not host.refusal_of(e.key.namespace)]
    others += [host.owner.resource] if host.owner else []
    asked = (_claim(scope, each, snapshot, host) for each in others if each.key != scope.key)
    unseen = (each for each in makers if not store.rule_sets.is_listed(each.namespace))

    def is_absent(rule_set: Owner) -> bool:
        cache = store.rule_sets
        return cache.is_listed(rule_set.namespace) and not cache.get(rule_set.rule_set_key)

    return [
        *filter(None, await asyncio.gather(*asked)),
        *(Claim(each, dict.fromkeys(made[each]), can_inherit=False) for each in unseen),
        *awaited_claims(snapshot, is_absent, lost_crd=store.rule_sets.awaits_restore),
    ]


async def _claim(asker: Scope, other: RuleHolder, snapshot: Snapshot, host: Host) -> Claim | None:
    scope, group = Scope.of(asker.context, other), host.group
    scope = replace(scope, find=asker.find) if scope.ec2 is asker.ec2 else scope
    request, status = scope.request, scope.status
    choice = refusal_without_reading(request, status)
    if not request.rule_owner or (status.owned and group.id in (status.former_ids or ())):
        choice = choice or Choice(Action.USE, status, (), group, group.name, group.vpc_id)
    elif may_mean(request, host) and await _is_attaching(scope, group):
        # Whether its class is ready for it decides when it starts, and not what it will need.
        choice = choice or choose_target(replace(request, group_class=None), status, host)
    elif not (group.id in status.group_ids or other.errors):
        return None
    theirs = without_reading(scope, choice or Choice.refusal(status), snapshot.rules)
    if theirs.choice.action is Action.USE:
        peers = await read_peers(scope, theirs.choice, group.account, snapshot.rules)
        theirs = replace(theirs, peers=peers, account=group.account)
    return claim_of(theirs, group.id)


async def _is_attaching(scope: Scope, group: LiveGroup) -> bool:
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
