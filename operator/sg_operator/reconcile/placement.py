"""Which class governs an object, and so which account and region its calls go to."""

from typing import NamedTuple

from sg_operator.ec2.cloud import Ec2
from sg_operator.model.base.key import Key
from sg_operator.model.policy.permit import DEFAULT_CLASS, Permit
from sg_operator.model.stored.group import Resource
from sg_operator.model.stored.group_class import ClassPolicy, GroupClass
from sg_operator.model.stored.status import Status
from sg_operator.reconcile.context import Context


class Placement(NamedTuple):
    ec2: Ec2
    status: Status  # the object's, less the place of an absent group in another class
    permit: Permit = Permit()
    group_class: GroupClass | None = None  # only one that the group is in, or would be


def class_name_of(resource: Resource) -> str:
    status = resource.status
    if status.class_name and status.is_bound:
        return status.class_name
    return class_for_new_group(resource, status)


def class_for_new_group(resource: Resource, status: Status) -> str:
    """A successor to an absent group stays in its class, unless the spec names another."""
    predecessors = status.class_name if status.owner_id else None
    return resource.class_name or predecessors or DEFAULT_CLASS


def place(context: Context, resource: Resource) -> Placement:
    """A group stays where it was made, whatever the settings and the classes have become."""
    status, store, namespace = resource.status, context.store, resource.key.namespace
    if not context.settings.classes:
        return Placement(context.cloud.ec2(status.place[1]), status)

    name = class_name_of(resource)
    if status.class_name not in (None, name):
        status = Status(
            conditions=status.conditions,
            observed_generation=status.observed_generation,
            config_map_name=status.config_map_name,
            pod_policy_name=status.pod_policy_name,
        )
    account, region = status.place
    group_class = store.classes.get(Key("", name))
    labels = found.labels if (found := store.namespaces.get(Key("", namespace))) else None
    policy = group_class.policy if group_class else None
    permit = Permit.under(name, policy, namespace, labels or {})
    if policy and policy.namespaces and labels is None:  # or a NotIn would let it in
        permit = Permit(policy, f"the labels of the namespace {namespace} are not known yet")

    # Only a member keeps a class that refuses it. To join one would be for good.
    is_member = status.is_bound and status.class_name == name
    if not is_member and status.owned and status.vpc_id:
        permit = permit.in_vpc(status.vpc_id)
    if policy is None or (permit.ban and not is_member):
        return Placement(context.cloud.ec2(region), status, Permit(ban=permit.ban))
    if _is_elsewhere(policy, account, region):
        ban = (
            f"the class {name} is for another account or region than this group's ({account},"
            f" {region}), and a group is never moved: set spec.className to a class for them"
        )
        return Placement(context.cloud.ec2(region), status, Permit(ban=ban))
    ec2 = context.cloud.ec2(region or policy.region, policy.role)
    return Placement(ec2, status, permit, group_class)


async def ec2_for(context: Context, account: str, region: str) -> Ec2 | None:
    """A client for that place, if any class leads there."""
    for policy in (each.policy for each in context.store.classes):
        ec2 = context.cloud.of_class(policy)
        if ec2.region != region:
            continue
        if account == (policy.role.account if policy.role else await ec2.account()):
            return ec2
    return None


def _is_elsewhere(policy: ClassPolicy, account: str | None, region: str | None) -> bool:
    other_account = policy.role and account and policy.role.account != account
    return bool(other_account or (policy.region and region and policy.region != region))
