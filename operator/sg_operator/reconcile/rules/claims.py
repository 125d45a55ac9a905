"""Plan one object's part of a group, knowing what the other objects there need."""

import asyncio
from dataclasses import replace

from more_itertools import map_reduce

from sg_operator.ec2.errors import AwsError
from sg_operator.model.base.problem import ProblemError
from sg_operator.model.desired import Desired
from sg_operator.model.group.choose import Action, Choice, refusal_without_reading
from sg_operator.model.group.claims import claim_of
from sg_operator.model.group.plan import GroupPlan, plan_group
from sg_operator.model.group.snapshot import Claim, Snapshot
from sg_operator.model.group.target import Host, choose_target, may_mean
from sg_operator.model.live import LiveGroup
from sg_operator.model.stored.holder import RuleHolder
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.rules.peers import read_peers
from sg_operator.reconcile.rules.snapshot import problem_of, read_group, without_reading
from sg_operator.reconcile.scope import Scope


async def read_plan(scope: Scope, choice: Choice, leaving: Desired | None = None) -> GroupPlan:
    """If something cannot be read, that becomes the choice's problem."""
    try:
        if choice.action is not Action.REFUSE:
            account = choice.group.account if choice.group else await scope.ec2.account()
            read = await read_group(scope, choice, account, leaving=leaving)
            return await plan_among_others(scope, read)
    except (ProblemError, AwsError) as error:
        problems = [*choice.problems, problem_of(error)]
        choice = replace(choice, action=Action.REFUSE, problems=problems)
    return plan_group(without_reading(scope, choice))


async def plan_among_others(scope: Scope, snapshot: Snapshot) -> GroupPlan:
    """The others' claims are worked out only if the plan would touch a rule that exists."""
    plan, group = plan_group(snapshot), snapshot.choice.group
    if not (group and (plan.removals() or plan.braked or plan.rules.describe)):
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
    return [
        *filter(None, await asyncio.gather(*asked)),
        *(Claim(each, frozenset(made[each]), can_inherit=False) for each in unseen),
    ]


async def _claim(asker: Scope, other: RuleHolder, snapshot: Snapshot, host: Host) -> Claim | None:
    scope, group = Scope.of(asker.context, other), host.group
    scope = replace(scope, find=asker.find) if scope.ec2 is asker.ec2 else scope
    request, status = scope.request, scope.status
    choice = refusal_without_reading(request, status)
    if not request.rule_owner or (status.owned and group.id in (status.former_ids or ())):
        choice = choice or Choice(Action.USE, status, (), group, group.name, group.vpc_id)
    elif may_mean(request, host):
        # Whether its class is ready for it decides when it starts, and not what it will need.
        choice = choice or choose_target(replace(request, group_class=None), status, host)
    elif not (group.id in status.group_ids or other.errors):
        return None
    theirs = without_reading(scope, choice or Choice.refusal(status), snapshot.rules)
    if theirs.choice.action is Action.USE:
        peers = await read_peers(scope, theirs.choice, group.account, snapshot.rules)
        theirs = replace(theirs, peers=peers, account=group.account)
    return claim_of(theirs, group.id)
