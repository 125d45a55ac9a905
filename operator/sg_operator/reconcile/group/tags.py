"""Bring a group's tags to the desired ones. A failure here never holds up a rule."""

from sg_operator.ec2.errors import AwsError
from sg_operator.model.base.problem import some_of
from sg_operator.model.declared import Declared
from sg_operator.model.group.tags import TagPlan, plan_tags, wanted_tags
from sg_operator.model.live import LiveGroup
from sg_operator.reconcile.attempt import Attempt


async def converge_tags(attempt: Attempt, declared: Declared, group: LiveGroup) -> None:
    if not attempt.permit.knows_tags:  # or a typo in a class would strip all its groups
        return
    journal = attempt.context.journals.of(group.id)
    wanted = wanted_tags(declared, attempt.context.settings)
    recorded = attempt.status.managed_tag_keys or []
    plan = plan_tags(wanted, group.tags, recorded, group.name)

    # Keys are recorded before they are set, so that no crash leaves one that is never removed.
    attempt.status = attempt.status.but(managed_tag_keys=sorted({*recorded, *wanted}) or None)
    if (plan.put.keys() & wanted.keys()) - set(recorded):
        await attempt.save()

    failures = len(attempt.problems)
    # Removals go first, since they may make room under EC2's limit of 50.
    if plan.remove:
        try:
            await attempt.ec2.write.remove_tags(group.id, plan.remove)
            journal.tagged(dict.fromkeys(plan.remove))
            attempt.changes += TagPlan({}, plan.remove).changes()
        except AwsError as error:
            attempt.problems.append(error.problem(f"remove the tags {some_of(plan.remove)}"))
    if plan.put:
        try:
            await attempt.ec2.write.put_tags(group.id, plan.put)
            journal.tagged(plan.put)
            attempt.changes += TagPlan(plan.put, []).changes()
        except AwsError as error:
            attempt.problems.append(error.problem(f"set the tags {some_of(plan.put)}"))

    if len(attempt.problems) == failures:
        attempt.status = attempt.status.but(managed_tag_keys=sorted(wanted) or None)
        # Once a read has shown the new tags, the journal stops covering for a change to them.
        if plan and (read := await attempt.ec2.find.group(group.id)):
            journal.group(read)
