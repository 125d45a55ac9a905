"""What stays fixed while one object is read: its class, and its account and region."""

from dataclasses import dataclass

from sg_operator.ec2.errors import AwsError
from sg_operator.gather.views import Ec2View, Views
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem, ProblemError, Reason
from sg_operator.model.group.request import Request
from sg_operator.model.policy.permit import violation
from sg_operator.model.stored.status import Status
from sg_operator.model.stored.with_rules import ResourceWithRules


@dataclass(frozen=True, slots=True)
class ReadScope:
    """One object, with the views through which its plan is read."""

    views: Views
    request: Request
    status: Status  # to start from
    find: Ec2View  # the sweep answers these from its own reads

    @property
    def key(self) -> Key:
        return self.request.resource.key

    @property
    def is_preview(self) -> bool:
        """True if no write will follow, and so none will find out what EC2 refuses."""
        return self.views.is_forecast or self.request.only_observes

    async def default_vpc_id(self) -> str | None:
        """The VPC for an object that names none: --default-vpc-id, or else EC2's default VPC.

        The flag applies only in the operator's own account and region.
        """
        configured, default_ec2 = self.views.settings.default_vpc_id, self.views.ec2(None, None)
        if configured and (
            not self.request.permit.policy or await is_same_place(self.find, default_ec2)
        ):
            return configured
        return await self.find.default_vpc_id()

    async def check_account(self, status: Status, *, afresh: bool) -> None:
        """Raise ProblemError if the credentials are not for the account that status records.

        Another account would not show the group, and that must not pass for absence. With `afresh`,
        AWS is asked again even if the remembered account matches.
        """
        recorded, _ = status.place
        if not recorded or (not afresh and recorded == await self.find.account()):
            return
        if recorded != (account := await self.find.current_account()):
            if ban := self.request.permit.ban:  # its class, and so its role, is gone
                raise ProblemError(violation(ban))
            message = (
                f"The group belongs in account {recorded}, but the operator's credentials are for"
                f" {account}. Give it credentials for {recorded}."
            )
            raise ProblemError(Problem(Reason.AWS_ERROR, message))


def scope_of(views: Views, resource: ResourceWithRules) -> ReadScope:
    """Build an object's scope, in the account and region that its status or its class gives."""
    status, region, role, permit, group_class = views.objects.placement_of(resource)
    find = views.ec2(region, role)
    request = Request(resource, views.settings, find.region, permit, views.now(), group_class)
    return ReadScope(views, request, status, find)


def problem_of(error: ProblemError | AwsError) -> Problem:
    return error.problem if isinstance(error, ProblemError) else error.problem()


async def is_same_place(one: Ec2View, other: Ec2View) -> bool:
    """Whether two views are of the same account and region, through whichever roles."""
    return one.region == other.region and await one.account() == await other.account()
