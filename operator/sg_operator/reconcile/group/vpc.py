"""Which VPC a spec means."""

from sg_operator.kube.vpcs import VpcUnknownError
from sg_operator.model.base.problem import Problem, ProblemError, Reason
from sg_operator.model.declared import Declared
from sg_operator.model.live import LiveGroup
from sg_operator.reconcile.attempt import Attempt


async def referenced_vpc(attempt: Attempt, declared: Declared) -> str | None:
    if declared.vpc_ref is None:
        return None
    key = declared.vpc_ref.key(attempt.resource.key)
    try:
        return await attempt.context.vpcs.id_of(key)
    except VpcUnknownError as error:
        message = f"spec.vpcRef: {error}."
        if not attempt.context.settings.watches(key.namespace):
            message += f" The operator does not watch {key.namespace}: add it to --namespace."
        raise ProblemError(Problem(Reason.REFERENCE_NOT_FOUND, message)) from error


async def vpc_for_new_group(attempt: Attempt, declared: Declared, recorded: str | None) -> str:
    """Where an earlier group or create went wins over the settings, which may have changed."""
    vpc_id = (
        declared.vpc_id
        or await referenced_vpc(attempt, declared)
        or recorded
        or attempt.permit.default_vpc_id
        or await _configured_vpc(attempt)
        or await attempt.ec2.find.default_vpc_id()
    )
    if vpc_id is None:
        message = f"{attempt.ec2.region} has no default VPC. Set spec.vpcID or --default-vpc-id."
        raise ProblemError(Problem(Reason.AWS_ERROR, message))
    return vpc_id


async def _configured_vpc(attempt: Attempt) -> str | None:
    """--default-vpc-id is about the operator's own account and region."""
    vpc_id, own = attempt.context.settings.default_vpc_id, attempt.context.cloud.ec2()
    if vpc_id is None or attempt.group_class is None:
        return vpc_id
    at_home = (
        attempt.ec2.region == own.region and await attempt.ec2.account() == await own.account()
    )
    return vpc_id if at_home else None


async def vpc_mismatch(attempt: Attempt, declared: Declared, group: LiveGroup) -> Problem | None:
    try:
        vpc_id = await referenced_vpc(attempt, declared)
    except ProblemError as error:  # the group exists, so its rules need not wait for this
        attempt.problems.append(error.problem)
        return None
    if vpc_id in (None, group.vpc_id):
        return None
    return Problem(
        Reason.IMMUTABLE_FIELD_CHANGED,
        f"spec.vpcRef now gives {vpc_id}, but {group.id} is in {group.vpc_id}. EC2 cannot move a"
        " group: remove spec.vpcRef, or use a new object for a new group.",
    )
