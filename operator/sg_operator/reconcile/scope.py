"""What stays fixed during one reconcile: what the gatherer needs, and the means to write."""

from dataclasses import dataclass

from sg_operator.ec2.cloud import Ec2
from sg_operator.gather.scope import ReadScope, scope_of
from sg_operator.model.stored.with_rules import ResourceWithRules
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.outcome import Trigger, Triggers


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

    @property
    def has_only_waited_for_brake(self) -> bool:
        """Whether the object was queued just because the brake's delay has ended.

        The end of a rule in a former target is not in `due_at`, so there a timer may mean either.
        """
        status, due = self.status, self.request.resource.due_at
        may_be_due = (due and due <= self.request.now) or status.former_ids
        return set(self.triggers) == {Trigger.TIME} and bool(status.cuts) and not may_be_due


def ec2_of(context: Context, resource: ResourceWithRules) -> Ec2:
    """The EC2 client for the account and region that the object's class and status give it."""
    placement = context.views.objects.placement_of(resource)
    return context.cloud.ec2(placement.region, placement.role)
