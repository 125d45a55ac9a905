"""What stays fixed during one reconcile: the object, its class, and its account and region."""

from dataclasses import dataclass

from sg_operator.ec2.cloud import Ec2
from sg_operator.ec2.lookups import Lookups
from sg_operator.model.base.key import Key
from sg_operator.model.group.request import Request
from sg_operator.model.policy.placement import Placement, class_name_of, place_in_class
from sg_operator.model.stored.group import GroupResource
from sg_operator.model.stored.group_class import class_key
from sg_operator.model.stored.kinds import NAMESPACES
from sg_operator.model.stored.status import Status
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.outcome import Triggers


@dataclass(frozen=True, slots=True)
class Scope:
    context: Context
    request: Request
    status: Status  # to start from
    ec2: Ec2
    find: Lookups  # the sweep answers these from its own reads
    triggers: Triggers = ()

    @classmethod
    def of(cls, context: Context, resource: GroupResource, triggers: Triggers = ()) -> "Scope":
        status, region, role, permit, group_class = placement_of(context, resource)
        ec2 = context.cloud.ec2(region, role)
        request = Request(resource, context.settings, ec2.region, permit, group_class)
        return cls(context, request, status, ec2, ec2.find, triggers)

    @property
    def key(self) -> Key:
        return self.request.resource.key


def placement_of(context: Context, resource: GroupResource) -> Placement:
    if not context.settings.classes:
        return Placement(resource.status, resource.status.place[1])
    group_class = context.store.classes.get(class_key(class_name_of(resource)))
    namespace = context.store.namespaces.get(Key("", resource.key.namespace, NAMESPACES.name))
    return place_in_class(resource, group_class, namespace.labels if namespace else None)
