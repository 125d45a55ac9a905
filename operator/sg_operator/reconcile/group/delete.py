"""Delete an object's group, and only then let the object go."""

import asyncio
from dataclasses import replace

from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.ec2.gate import WriteWithdrawnError
from sg_operator.gather.deletion import read_deletion, read_last_choice
from sg_operator.gather.group import locate
from sg_operator.gather.scope import problem_of
from sg_operator.kube.events import Event
from sg_operator.model.base.problem import Problem, ProblemError, Reason, some_of
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.delays import brake_problems
from sg_operator.model.group.deletion import deletion_weight, hidden_association_problem
from sg_operator.model.live import LiveGroup
from sg_operator.model.stored.salvage import UnreadableStatus
from sg_operator.reconcile.applying import expire_before_retaining, judge_cuts, retained_event
from sg_operator.reconcile.brake import WantedCuts
from sg_operator.reconcile.group.dropping import (
    check_still_unused,
    drop_new_rules,
    drop_rules,
    related_deletions,
)
from sg_operator.reconcile.group.enforce import converge
from sg_operator.reconcile.group.publish import publish
from sg_operator.reconcile.outcome import INTERRUPTIONS, Outcome
from sg_operator.reconcile.pending_deletions import PendingDeletion
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.status_writer import StatusWriter

_WAITS_AFTER_DROPPING = (0.25, 0.5, 1)  # seconds; EC2's own dependency check can lag


async def delete(scope: Scope, writer: StatusWriter) -> Outcome:
    """Delete or retain the group of a deleted SecurityGroup, and then remove its finalizer.

    If the group has to stay for now, the object stays too, and its status says why.
    """
    request = scope.request
    if isinstance(stored := request.resource.status, UnreadableStatus):
        return await converge(scope, writer, Choice.refusal(stored, stored.problem))
    try:
        if not request.settings.removal_budget:
            await publish(scope, writer, ())  # `converge` reports it
        with scope.context.pending_deletions.deciding(scope.key):
            choice, outcome = await _choose_group_to_delete(scope, writer), Outcome()
            if choice and choice.group:
                if request.retains(choice.group):
                    outcome = await expire_before_retaining(scope, writer)
                else:
                    outcome = await _judge_deletion(scope, writer, choice.group)
                if not outcome.problems:
                    outcome += await _remove_group(scope, choice.group)
    except (ProblemError, AwsError) as error:
        return await converge(scope, writer, Choice.refusal(writer.status, problem_of(error)))
    if choice is None or not outcome.problems:
        try:
            await writer.remove_finalizer()
        except INTERRUPTIONS as error:
            return outcome + Outcome(interruptions=(error,))
        return outcome + Outcome(released=1)
    # A group that has to stay is still enforced, if its spec can be.
    is_outdated = not scope.context.has_same_lifecycle(request.resource)
    usable = choice.action is Action.USE and not (request.errors or is_outdated)
    choice = replace(choice, status=writer.status) if usable else Choice.refusal(writer.status)
    return await converge(scope, writer, choice, outcome)


async def _choose_group_to_delete(scope: Scope, writer: StatusWriter) -> Choice | None:
    """Find and record the group that a deletion is about, or return None if there is none.

    Raises ProblemError if that is not known yet.
    """
    request, status = scope.request, writer.status
    if request.is_paused and status.owned:  # referrers go by its status, so it must stay true
        await writer.record_choice(Choice.refusal((await locate(scope, status))[0]))
    if (choice := await read_last_choice(scope, status)) is None:
        return None
    await writer.record_choice(choice)
    released = scope.context.journals.of(status.id or "").was_released_by(request.owner)
    if not (choice.owns_group or released) and choice.problems[0].inconclusive:
        raise ProblemError(choice.problems[0])
    return choice if choice.owns_group else None


async def _judge_deletion(scope: Scope, writer: StatusWriter, group: LiveGroup) -> Outcome:
    """Have the brake judge the group's deletion. A problem in the outcome means "not yet"."""
    request = scope.request
    if not request.settings.removal_budget:
        return Outcome()
    rules = await scope.find.rules(group.id, expect_some=group.has_rules)
    outcome = await judge_cuts(
        scope, writer, WantedCuts(group.id, {group.id: deletion_weight(rules)})
    )
    await publish(scope, writer, ())  # once the deletion may go ahead; `converge` reports it
    cut = {f"delete {group.id} and its rules": group.id}
    return outcome + Outcome(problems=tuple(brake_problems(request, writer.status, cut)))


async def _remove_group(scope: Scope, group: LiveGroup) -> Outcome:
    """Retain the group, or delete it after dropping the rules in other groups that refer to it.

    With a problem in the outcome, the group is still there.
    """
    try:
        plan = await read_deletion(scope, group)
    except AwsError as error:
        return Outcome(problems=(error.problem(f"check what uses {group.id}"),))
    if plan.retains:
        return await _retain(scope, group)
    failures = scope.context.failed_deletes
    if problem := plan.problem():
        if problem.reason is Reason.DELETION_BLOCKED:
            failures.explain(scope.key)
            problem = problem._replace(is_watched=failures.stays_blocked(scope.key))
        return Outcome(problems=(problem,))
    if not plan.droppable:
        return await _delete_group(scope, group)

    if plan.associated_vpcs is None and failures.keeps_being_refused(scope.key):
        return Outcome(problems=(hidden_association_problem(group),))
    if problem := failures.reason_to_wait(scope.key) or await _check_delete_permission(
        scope, group
    ):
        return Outcome(problems=(problem,))
    if others := related_deletions(scope, plan):
        await scope.context.pending_deletions.wait_for(scope.key, others)
        if problem := await check_still_unused(scope, group):
            return Outcome(problems=(problem,))
    with scope.context.pending_deletions.register(scope.request.resource, group) as deletion:
        deletion.add_rules_to_drop(plan.droppable)
        problems = await drop_rules(scope, deletion, together=bool(others))
        outcome = (
            Outcome(problems=problems)
            if problems
            else await _delete_after_dropping(scope, deletion)
        )
    if outcome.problems:
        failures.count(scope.key, outcome.problems[0])
    if deletion.dropped:
        outcome += Outcome(events=(Event("RulesChanged", some_of(deletion.dropped, limit=10)),))
    # If the group is still there, the referrers' own reconciles put their rules back.
    return outcome + Outcome(
        tuple(deletion.dropped), to_reconcile=tuple(sorted(deletion.referrers))
    )


async def _retain(scope: Scope, group: LiveGroup) -> Outcome:
    """Remove the group's ownership tags, and leave it in EC2."""
    try:
        await scope.ec2.write.release(group, scope.request.owner)
    except AwsError as error:
        if error.fault is not Fault.DENIED:  # the group may no longer be ours to enforce
            raise
        return Outcome(problems=(error.problem(),))
    message = f"Left {group.id} in EC2, with no owner."
    return Outcome(events=(retained_event(message, scope.status, scope.request.now),))


async def _delete_after_dropping(scope: Scope, deletion: PendingDeletion) -> Outcome:
    """Delete a group whose referring rules have been dropped.

    If EC2 says that it is still in use, drop the rules that were added meanwhile and try again.
    """
    outcome = await _delete_group(scope, deletion.group)
    if not any(problem.reason is Reason.DELETION_BLOCKED for problem in outcome.problems):
        return outcome
    if problems := await drop_new_rules(scope, deletion):
        return Outcome(problems=problems)
    return await _delete_group(scope, deletion.group, _WAITS_AFTER_DROPPING)


async def _check_delete_permission(scope: Scope, group: LiveGroup) -> Problem | None:
    """Try the delete as a dry run, and return the problem if IAM would refuse it.

    That way, no rule is dropped for a delete that cannot succeed.
    """
    try:
        await scope.ec2.dry_run.check(lambda write: write.delete_group(group.id))
    except AwsError as error:
        return None if error.about_content else error.problem()
    return None


async def _delete_group(scope: Scope, group: LiveGroup, waits: tuple[float, ...] = ()) -> Outcome:
    """Ask EC2 to delete the group, and turn a failure into a problem.

    While EC2 says that it is in use, try again after each of `waits`, in seconds.
    """
    try:
        async with scope.context.turns.at(group.id):  # another deletion may be dropping its rules
            await scope.ec2.write.delete_group(group.id)
            scope.context.pending_deletions.group_has_gone(group.id)
    except WriteWithdrawnError as error:
        return Outcome(problems=(error.problem,))
    except AwsError as error:
        problem = error.problem()
        if error.fault is Fault.IN_USE and waits:
            await asyncio.sleep(waits[0])
            return await _delete_group(scope, group, waits[1:])
        if error.fault is Fault.IN_USE:
            remedy = "Look for interfaces, rules and VPC associations that use the group."
            problem = Problem(Reason.DELETION_BLOCKED, f"{error} {remedy}")
        if error.fault is Fault.NOT_FOUND:  # one miss, which is not yet absence
            problem = Problem(Reason.PROGRESSING, f"EC2 does not find {group.id} just now.")
        return Outcome(problems=(problem,))
    return Outcome(events=(Event("Deleted", f"Deleted {group.id}."),))
