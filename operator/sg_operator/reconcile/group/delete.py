"""Delete an object's group, and only then let the object go."""

import asyncio

from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.kube.events import Event
from sg_operator.model.base.names import OWNER_TAGS
from sg_operator.model.base.problem import Problem, ProblemError, Reason
from sg_operator.model.group.identity import identity_mismatch
from sg_operator.model.group.status import with_identity
from sg_operator.model.live import LiveGroup
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.clock import monotonic
from sg_operator.reconcile.context import FailedDelete
from sg_operator.reconcile.group.blockers import Droppable, find_blockers, is_retained
from sg_operator.reconcile.group.create import intent_in_doubt
from sg_operator.reconcile.group.enforce import converge
from sg_operator.reconcile.group.locate import locate, lost_tags
from sg_operator.reconcile.group.observe import how_to_resume
from sg_operator.reconcile.group.publish import withdraw_pod_policy
from sg_operator.reconcile.rules.edits import Edits

_WAITS_AFTER_DROPPING = (0.25, 0.5, 1)  # seconds; EC2's own dependency check can lag
_FIRST_PAUSE = 1.0  # seconds
_LAST_PAUSE = 300.0


async def delete(attempt: Attempt) -> None:
    context, handling = attempt.context, attempt.resource.handling
    await withdraw_pod_policy(attempt)
    if handling.is_paused(context.settings):
        message = f"Deletion waits while the object is paused. {how_to_resume(context)}"
        raise ProblemError(Problem(Reason.DELETION_BLOCKED, message))
    if handling.observe:
        return await attempt.release()
    # An object that its class refuses may not look through that class.
    if (ban := attempt.permit.ban) and not attempt.status.is_bound:
        if attempt.status.class_name or attempt.status.owner_id:  # so status knows of no group
            return await attempt.release()
        message = (
            f"A restored object may have a group, which cannot be looked for while {ban}."
            " To leave any group in EC2, remove the finalizer."
        )
        raise ProblemError(Problem(Reason.DELETION_BLOCKED, message))

    group = await locate(attempt)
    if group is None:
        if attempt.status.intent:
            raise ProblemError(intent_in_doubt(attempt.status.intent))
    elif group.owner != attempt.owner:
        released = context.journals.of(group.id).was_released_by(attempt.owner)
        if not released and (doubt := lost_tags(attempt, group)).inconclusive:
            raise ProblemError(doubt)
    elif is_retained(context, attempt.stored, group):
        await attempt.ec2.write.remove_tags(group.id, OWNER_TAGS)
        context.journals.of(group.id).released(attempt.owner)
        attempt.events.append(Event("Retained", f"Left {group.id} in EC2, with no owner."))
    else:
        attempt.status = with_identity(attempt.status, group)
        if problem := await _try_to_delete(attempt, group):
            attempt.problems.append(problem)
            return await _keep_enforcing(attempt, group)
    return await attempt.release()


async def _keep_enforcing(attempt: Attempt, group: LiveGroup) -> None:
    declared = attempt.resource.declared
    valid = not attempt.resource.handling.errors_in(attempt.ec2.region)
    if declared and valid and not identity_mismatch(declared, group):
        await converge(attempt, attempt.permit.with_tags(declared), group)


async def _try_to_delete(attempt: Attempt, group: LiveGroup) -> Problem | None:
    try:
        blockers = await find_blockers(attempt, group)
    except AwsError as error:
        return error.problem(f"check what uses {group.id}")
    if problem := blockers.problem(group):
        return problem
    if not blockers.droppable:
        return await _delete_group(attempt, group)

    # Each try drops rules and puts them back, so failures make the tries ever rarer.
    now, failed = monotonic(), attempt.memory.failed_delete
    if failed and now < failed.at + failed.pause:
        return failed.problem
    if problem := await _vacate_and_delete(attempt, group, blockers.droppable):
        pause = min(2 * failed.pause, _LAST_PAUSE) if failed else _FIRST_PAUSE
        attempt.memory.failed_delete = FailedDelete(problem, monotonic(), pause)
    return problem


async def _vacate_and_delete(
    attempt: Attempt, group: LiveGroup, droppable: list[Droppable]
) -> Problem | None:
    journals = attempt.context.journals
    journal = journals.of(group.id)
    journal.vacated = True
    try:
        for each in droppable:
            await Edits(attempt, each.ec2, journals.of(each.group_id)).remove(each.rules)
        if attempt.problems:
            return attempt.problems.pop()
        return await _delete_group(attempt, group, _WAITS_AFTER_DROPPING)
    finally:
        # If the group is still there, the referrers' own reconciles put their rules back.
        journal.vacated = False
        attempt.disturbed.update(each.key for each in droppable)


async def _delete_group(
    attempt: Attempt, group: LiveGroup, waits: tuple[float, ...] = ()
) -> Problem | None:
    try:
        await attempt.ec2.write.delete_group(group.id)
    except AwsError as error:
        if error.fault is Fault.IN_USE and waits:
            await asyncio.sleep(waits[0])
            return await _delete_group(attempt, group, waits[1:])
        if error.fault is Fault.IN_USE:
            remedy = "Look for interfaces, rules and VPC associations that use the group."
            return Problem(Reason.DELETION_BLOCKED, f"{error} {remedy}")
        if error.fault is Fault.NOT_FOUND:  # one miss, which is not yet absence
            message = f"EC2 does not find {group.id} just now."
            raise ProblemError(Problem(Reason.PROGRESSING, message)) from error
        if error.fault is Fault.IN_DOUBT:
            raise
        return error.problem()
    attempt.context.journals.of(group.id).deleted()
    attempt.events.append(Event("Deleted", f"Deleted {group.id}."))
    return None
