"""Apply a plan's changes to tags. A failure here never holds up a rule."""

from contextlib import suppress
from dataclasses import replace

from sg_operator.ec2.errors import AwsError
from sg_operator.ec2.gate import WriteWithdrawnError
from sg_operator.model.base.problem import some_of
from sg_operator.model.group.plan import NO_TAG_CHANGES, GroupPlan
from sg_operator.model.group.tags import TagPlan
from sg_operator.reconcile.outcome import Outcome
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.status_writer import StatusWriter


async def apply_tags(
    scope: Scope, writer: StatusWriter, plan: GroupPlan
) -> tuple[GroupPlan, Outcome]:
    """Remove and set the group's tags. Return what is left of the plan, and what was done."""
    group, (put, remove), outcome = plan.snapshot.choice.group, plan.tags, Outcome()
    if not (group and plan.tags):
        return plan, outcome
    await writer.record_tag_keys(set(scope.request.tags), about_to_set=set(put))
    # Removals go first, since they may make room under EC2's limit of 50.
    for step in filter(None, (TagPlan({}, remove), TagPlan(put, []))):
        try:
            if step.remove:
                await scope.ec2.write.remove_tags(group.id, remove)
                writer.forget_tag_keys(remove)
            else:
                await scope.ec2.write.put_tags(group.id, put)
            outcome += Outcome(changes=tuple(step.changes()))
        except AwsError as error:
            doing = f"{'remove' if step.remove else 'set'} the tags {some_of(step.remove or put)}"
            outcome += Outcome(problems=(error.problem(doing),))
        except WriteWithdrawnError as error:
            return plan, outcome + Outcome(problems=(error.problem,))
    if outcome.problems:
        return plan, outcome
    with suppress(AwsError):  # once a read shows the tags, the journal stops hiding drift in them
        await scope.find.group(group.id)
    return replace(plan, tags=NO_TAG_CHANGES), outcome
