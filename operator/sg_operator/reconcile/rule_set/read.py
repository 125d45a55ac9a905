"""Find a rule set's target. Nothing here writes, so the sweep runs it too."""

from collections.abc import Iterable
from dataclasses import replace

from sg_operator.ec2.errors import AwsError
from sg_operator.model.base.problem import ProblemError
from sg_operator.model.declared import GroupName, ObjectRef
from sg_operator.model.group.choose import Choice, refusal_without_reading
from sg_operator.model.group.observed import without_previewed_group
from sg_operator.model.group.target import Host, choose_target, may_mean, not_found
from sg_operator.model.live import LiveGroup
from sg_operator.model.lookup import Failure, GroupTags
from sg_operator.model.rule import Peer
from sg_operator.model.stored.status import Status
from sg_operator.reconcile.rules.claims import host_of
from sg_operator.reconcile.rules.snapshot import problem_of
from sg_operator.reconcile.scope import Scope


async def read_target(scope: Scope, hosts: Iterable[str] | None = None) -> Choice:
    """`hosts` are the groups in which EC2 shows its rules, if those have been read."""
    request, status = scope.request, scope.status
    if refusal := refusal_without_reading(request, status):
        return refusal
    try:
        await scope.check_account(status, afresh=False)
        if hosts is None:
            hosts = await scope.find.groups_with_rules_of(request.owner)
        choice = choose_target(request, status, host_of(scope.context, await _target(scope)))
    except (ProblemError, AwsError) as error:
        choice = Choice.refusal(without_previewed_group(status), problem_of(error))
    return replace(choice, status=with_former_targets(choice.status, hosts or ()))


def with_former_targets(status: Status, hosts: Iterable[str]) -> Status:
    """The rules' tags tell of those that a lost status has forgotten."""
    former = {*status.group_ids, *hosts} - {status.id}
    return status.but(former_ids=sorted(filter(None, former)) or None)


async def _target(scope: Scope) -> LiveGroup:
    target, find = scope.request.declared.target, scope.find
    name, group, cause = str(target), None, "this account has no such group; correct the target"
    match target:
        case Peer(_, group_id):
            name, group = group_id, await find.group(group_id)
        case ObjectRef():
            key = target.key(scope.key)
            name, owner = f"the group of the SecurityGroup {key}", scope.context.store.get(key)
            group = await find.group(owner.status.id) if owner and owner.status.id else None
            cause = "it has none in this account and region; see its conditions and its class"
            cause = cause if owner else "there is no such object, or the operator does not watch it"
        case GroupName():
            vpc_id = await _vpc_id(scope)
            name, group = f"{name} in {vpc_id}", await find.group_named(target.name, vpc_id)
        case GroupTags():
            vpc_id = await _vpc_id(scope)
            name, groups = f"{name} in {vpc_id}", await find.groups_tagged(target, vpc_id)
            if isinstance(answer := target.among({e.id: e.tags for e in groups}), Failure):
                raise ProblemError(not_found(name, answer.cause))
            (group,) = groups
    if group is None:
        raise ProblemError(not_found(name, cause))
    return group


async def _vpc_id(scope: Scope) -> str:
    request, status = scope.request, scope.status
    if request.declared.vpc_id:
        return request.declared.vpc_id
    default = request.permit.default_vpc_id or await scope.default_vpc_id()
    # A change of the defaults must not move the rules off a group that still fits.
    if status.owned and status.id and status.vpc_id != default:
        group = await scope.find.group(status.id)
        if group and may_mean(request, Host(group)):
            return group.vpc_id
    if default is None:
        cause = f"{request.region} has no default VPC; set spec.target.vpcID"
        raise ProblemError(not_found(str(request.declared.target), cause))
    return default
