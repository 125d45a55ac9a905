"""What stays fixed during one reconcile: what the gatherer needs, and the means to write."""

from dataclasses import dataclass

from sg_operator.ec2.cloud import Ec2
from sg_operator.gather.scope import ReadScope, scope_of
from sg_operator.model.stored.with_rules import ResourceWithRules
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.outcome import Triggers


@dataclass(frozen=True, slots=True)
class Scope(ReadScope):
    """One object's request, with the means to read and write its account and region."""

    context: Context
    ec2: Ec2
    triggers: Triggers = ()

    @classmethod
    def of(cls, context: Context, resource: ResourceWithRules, triggers: Triggers = ()) -> "Scope":
        """Build the scope for one reconcile of an object, or for one check by a sweep."""
        read, ec2 = scope_of(context.views, resource), ec2_of(context, resource)
        return cls(read.views, read.request, read.status, read.find, context, ec2, triggers)


def ec2_of(context: Context, resource: ResourceWithRules) -> Ec2:
    """The EC2 client for the account and region that the object's class and status give it."""
    placement = context.views.objects.placement_of(resource)
    return context.cloud.ec2(placement.region, placement.role)
