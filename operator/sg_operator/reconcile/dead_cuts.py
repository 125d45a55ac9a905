"""Forget the cuts that nothing can make any more, so that they do not use up the budget.

A plan forgets the cuts that it no longer wants. An object that is refused its group gets no plan.
"""

from collections.abc import Callable
from contextlib import suppress

from sg_operator.ec2.errors import AwsError
from sg_operator.model.base.problem import ProblemError
from sg_operator.reconcile.outcome import INTERRUPTIONS, Outcome
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.status_writer import StatusWriter

_RECHECK_SECONDS = 60  # the sweep does not queue an object that is still refused for the same cause


async def forget_dead_cuts(scope: Scope, writer: StatusWriter) -> Outcome:
    """Drop the cuts that can no longer be made, in groups that this reconcile did not plan.

    While some cuts in such groups remain, the outcome has a timer to check them again.
    """
    brake = scope.context.brake
    if not (group_ids := brake.unjudged_groups(scope.key)):
        return Outcome()
    for group_id in group_ids:
        with suppress(AwsError, ProblemError):  # a failed read proves nothing
            brake.forget(scope.key, group_id, await _test_for_dead_cuts(scope, writer, group_id))
    try:
        await writer.finish(brake.with_recorded_cuts(scope.key, writer.status))
    except INTERRUPTIONS as error:
        return Outcome(interruptions=(error,))
    return Outcome(due_in=(_RECHECK_SECONDS,) if brake.unjudged_groups(scope.key) else ())


async def _test_for_dead_cuts(
    scope: Scope, writer: StatusWriter, group_id: str
) -> Callable[[str], bool]:
    """Read a group, and return a function that tells whether a cut in it is dead, by its ID.

    A cut is dead once its group or its rule has gone, or is no longer the object's.
    """
    request, status = scope.request, writer.status
    if group_id not in status.group_ids:
        return lambda _: True
    if not scope.context.recent.has_settled(status.owned_since):
        return lambda _: False  # reads may not show the group or its tags yet
    # One read can miss a group that exists, so a miss is asked about twice.
    group = await scope.find.group(group_id) or await scope.find.group(group_id)
    if group is None:
        await scope.check_account(status, afresh=True)
        return lambda _: True
    if request.rule_owner:
        is_lost = group.owner is not None and group.owner.cluster != request.owner.cluster
    else:
        is_lost = group.owner != request.owner
    if is_lost:
        return lambda _: True
    rules = await scope.find.rules(group_id, expect_some=group.has_rules)
    alive = {group_id, *(rule.id for rule in rules)}
    journal = scope.context.journals.of(group_id)
    return lambda cut_id: cut_id not in alive and not journal.may_be_too_new(cut_id)
