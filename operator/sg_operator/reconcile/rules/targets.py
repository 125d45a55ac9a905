"""Find the group that a rule set's target means at this moment."""

from sg_operator.model.base.problem import ProblemError
from sg_operator.model.declared import GroupName, ObjectRef
from sg_operator.model.group.target import Host, may_mean, not_found
from sg_operator.model.live import LiveGroup
from sg_operator.model.lookup import Failure, GroupTags
from sg_operator.model.rule import Peer
from sg_operator.reconcile.scope import Scope


async def find_target(scope: Scope) -> LiveGroup:
    """Raises ProblemError if there is not exactly one."""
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
