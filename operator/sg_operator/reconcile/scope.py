"""What stays fixed during one reconcile: the object, its class, and its account and region."""

from dataclasses import dataclass

from sg_operator.ec2.cloud import Ec2
from sg_operator.ec2.lookups import Lookups
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem, ProblemError, Reason
from sg_operator.model.group.request import Request
from sg_operator.model.policy.permit import violation
from sg_operator.model.policy.placement import Placement, class_name_of, place_in_class
from sg_operator.model.stored.group_class import class_key
from sg_operator.model.stored.holder import RuleHolder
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
    def of(cls, context: Context, resource: RuleHolder, triggers: Triggers = ()) -> "Scope":
        status, region, role, permit, group_class = placement_of(context, resource)
        ec2 = context.cloud.ec2(region, role)
        now = context.clock.now()
        request = Request(resource, context.settings, ec2.region, permit, now, group_class)
        return cls(context, request, status, ec2, ec2.find, triggers)

    @property
    def key(self) -> Key:
        return self.request.resource.key

    async def default_vpc_id(self) -> str | None:
        """--default-vpc-id is about the operator's own account and region."""
        configured, cloud = self.context.settings.default_vpc_id, self.context.cloud
        if configured and (not self.request.group_class or await cloud.is_home(self.ec2)):
            return configured
        return await self.find.default_vpc_id()

    async def check_account(self, status: Status, *, afresh: bool) -> None:
        """Another account would not show the group, and that must not pass for absence."""
        recorded, _ = status.place
        if not recorded or (not afresh and recorded == await self.ec2.account()):
            return
        if recorded != (account := await self.ec2.current_account()):
            if ban := self.request.permit.ban:  # its class, and so its role, is gone
                raise ProblemError(violation(ban))
            message = (
                f"The group belongs in account {recorded}, but the operator's credentials are for"
                f" {account}. Give it credentials for {recorded}."
            )
            raise ProblemError(Problem(Reason.AWS_ERROR, message))


def placement_of(context: Context, resource: RuleHolder) -> Placement:
    if not context.settings.classes:
        return Placement(resource.status, resource.status.place[1])
    group_class = context.store.classes.get(class_key(class_name_of(resource)))
    namespace = context.store.namespaces.get(Key("", resource.key.namespace, NAMESPACES.name))
    return place_in_class(resource, group_class, namespace.labels if namespace else None)
