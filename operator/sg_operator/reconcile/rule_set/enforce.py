"""The two ways through a rule set's reconcile: put its rules on the target, or take them back."""

from dataclasses import replace

from sg_operator.ec2.errors import AwsError
from sg_operator.gather.plan import empty_plan
from sg_operator.gather.scope import problem_of
from sg_operator.gather.target import read_target
from sg_operator.model.base.problem import ProblemError
from sg_operator.model.desired import Desired
from sg_operator.model.group import refusals, takeover
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.group.problems import problems_of
from sg_operator.model.group.status import derive_status
from sg_operator.model.group.target import desired_on_former_target
from sg_operator.model.stored.salvage import UnreadableStatus
from sg_operator.model.stored.status import Status
from sg_operator.reconcile.applying import (
    expire_before_retaining,
    is_only_lag,
    plan_and_apply,
    retained_event,
)
from sg_operator.reconcile.outcome import INTERRUPTIONS, Outcome, Trigger
from sg_operator.reconcile.rule_set.leave import Cleanup, leave_groups
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.status_writer import StatusWriter


async def enforce(scope: Scope, writer: StatusWriter) -> Outcome:
    """Reconcile a rule set: put its rules on its target, then take them out of former targets."""
    # An expiry takes its place in line at once.
    if Trigger.TIME not in scope.triggers or scope.has_only_waited_for_brake:
        await scope.context.turns.wait_for_line(writer.status.id)
    choice = await read_target(scope)
    await writer.record_target(choice.status)
    plan, outcome = await plan_and_apply(scope, writer, choice)
    outcome += Outcome(problems=tuple(problems_of(plan)))
    cleanup = Cleanup(Outcome(), choice.status.former_ids or [])
    try:
        if plan.action is Action.USE and cleanup.remaining and not outcome.interruptions:
            desired = desired_on_former_target(plan, is_forecast=scope.request.only_observes)
            cleanup = await leave_groups(scope, writer, cleanup.remaining, desired)
        outcome += cleanup.outcome
        if not (outcome.interruptions or is_only_lag(scope, writer, outcome)):
            outcome += await _store_status(scope, writer, plan, outcome, cleanup)
    except INTERRUPTIONS as error:
        outcome += Outcome(interruptions=(error,))
    return outcome


async def delete(scope: Scope, writer: StatusWriter) -> Outcome:
    """Remove or retain a deleted rule set's rules in every group, and then remove its finalizer.

    If that cannot be finished, the object stays, and its status says why.
    """
    request, status = scope.request, writer.status
    retains, outcome, has_begun = request.retains(), Outcome(), False
    cleanup = Cleanup(Outcome(), status.former_ids or [])
    try:
        if isinstance(status, UnreadableStatus):
            raise ProblemError(status.problem)
        group_ids = await _groups_to_leave(scope, status)
        if has_begun := group_ids is not None:
            if retains:
                outcome = await expire_before_retaining(scope, writer)
            if not outcome.problems:
                cleanup = await leave_groups(scope, writer, group_ids or [], Desired(()), retains)
        outcome += cleanup.outcome
    except (ProblemError, AwsError) as error:
        outcome = Outcome(problems=(problem_of(error),))
    try:
        if outcome.problems:
            plan = empty_plan(scope, Choice.refusal(status, *outcome.problems))
            if not has_begun:  # so only expiry removes its rules
                plan, applied = await plan_and_apply(scope, writer, Choice.refusal(status))
                outcome += applied + Outcome(problems=tuple(problems_of(plan)))
            former = [group_id for group_id in cleanup.remaining if group_id != status.id]
            cleanup = cleanup._replace(remaining=former)
            return outcome + await _store_status(scope, writer, plan, outcome, cleanup)
        if not outcome.interruptions:
            await writer.remove_finalizer()
            message = f"Left its rules in {status.id}, with no owner."
            kept = retained_event(message, status, request.now)
            return outcome + Outcome(
                released=1,
                events=(kept,) if retains and status.owned and not status.taken_over_by else (),
            )
    except INTERRUPTIONS as error:
        outcome += Outcome(interruptions=(error,))
    return outcome


async def _groups_to_leave(scope: Scope, status: Status) -> list[str] | None:
    """The groups in which a deleted rule set may have rules, or None if it is to leave EC2 alone.

    Raises ProblemError if it has to wait. Just after another cluster has taken its target, a read
    that still shows rules as its own may be stale.
    """
    if not refusals.may_clean_up(scope.request, status):
        return None
    tagged = await scope.find.groups_with_rules_of(scope.request.owner)
    if doubt := takeover.doubt_after_loss(scope.request, status):
        if tagged:
            raise ProblemError(doubt)
        return None
    return sorted({*status.group_ids, *tagged})


async def _store_status(
    scope: Scope, writer: StatusWriter, plan: GroupPlan, outcome: Outcome, cleanup: Cleanup
) -> Outcome:
    """Store the rule set's status, including what is still left in its former targets."""
    status = writer.status.but(former_ids=cleanup.remaining or None)
    now, wrote = scope.context.clock.now(), bool(outcome.changes)
    status = derive_status(
        replace(plan, former=cleanup.plans), status, outcome.problems, now, wrote
    )
    return Outcome(events=await writer.finish(status))
