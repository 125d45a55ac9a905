"""Which class governs an object, and so which account and region its calls go to."""

from collections.abc import Mapping
from typing import NamedTuple

from sg_operator.model.policy.class_policy import ClassPolicy, Role
from sg_operator.model.policy.permit import DEFAULT_CLASS, Permit
from sg_operator.model.stored.group_class import GroupClass
from sg_operator.model.stored.status import Status
from sg_operator.model.stored.with_rules import ResourceWithRules


class Placement(NamedTuple):
    """Where an object's calls to AWS go, and what its class allows it."""

    status: Status  # the object's, less the place of an absent group in another class
    region: str | None  # None, here and in `role`, is the operator's own
    role: Role | None = None
    permit: Permit = Permit()
    group_class: GroupClass | None = None  # only one that the group is in, or would be


def class_name_of(resource: ResourceWithRules) -> str:
    """The name of an object's class: the one that its group is in, or else would be made in."""
    status = resource.status
    if status.class_name and status.is_bound:
        return status.class_name
    return class_for_new_group(resource, status)


def class_for_new_group(resource: ResourceWithRules, status: Status) -> str:
    """The class for a group that is yet to be made: the spec's, or else the default.

    A successor to an absent group stays in its class, unless the spec names another.
    """
    predecessors = status.class_name if status.owner_id else None
    return resource.class_name or predecessors or DEFAULT_CLASS


def place_in_class(
    resource: ResourceWithRules, group_class: GroupClass | None, labels: Mapping[str, str] | None
) -> Placement:
    """Work out an object's account, region and permit from its class and its status.

    A group stays where it was made, whatever has become of the classes since. `labels` are those of
    the object's namespace, if they are known.
    """
    status, name, namespace = resource.status, class_name_of(resource), resource.key.namespace
    if status.class_name not in (None, name):
        status = Status(
            conditions=status.conditions,
            observed_generation=status.observed_generation,
            config_map_name=status.config_map_name,
            pod_policy_name=status.pod_policy_name,
        )
    account, region = status.place
    policy = group_class.policy if group_class else None
    permit = Permit.under(name, policy, namespace, labels or {})
    if policy and policy.namespaces and labels is None:  # or a NotIn would let it in
        permit = Permit(policy, f"the labels of the namespace {namespace} are not known yet")

    permit = by_membership(permit, name, status)
    if (policy := permit.policy) is None:
        return Placement(status, region, permit=permit)
    if _is_elsewhere(policy, account, region):
        ban = (
            f"the class {name} is for another account or region than this group's ({account},"
            f" {region}), and a group is never moved: set spec.className to a class for them"
        )
        return Placement(status, region, permit=Permit(ban=ban))
    return Placement(status, region or policy.region, policy.role, permit, group_class)


def by_membership(permit: Permit, class_name: str, status: Status) -> Permit:
    """Drop the class from a permit that bans an object, unless it is in that class already.

    Only a member keeps a class that refuses it, since joining one is for good.
    """
    if status.is_bound and status.class_name == class_name:
        return permit
    if status.owned and status.vpc_id:
        permit = permit.in_vpc(status.vpc_id)
    return Permit(ban=permit.ban) if permit.ban else permit


def _is_elsewhere(policy: ClassPolicy, account: str | None, region: str | None) -> bool:
    """Whether a class is known to be for another account or region than these."""
    other_account = policy.role and account and policy.role.account != account
    return bool(other_account or (policy.region and region and policy.region != region))
