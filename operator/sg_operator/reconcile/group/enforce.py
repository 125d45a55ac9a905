"""One reconcile of a SecurityGroup: choose its group, plan it, apply the plan, store the status."""

from sg_operator.gather.group import read_choice
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.problems import problems_of
from sg_operator.model.group.status import derive_status
from sg_operator.reconcile.applying import is_only_lag, plan_and_apply
from sg_operator.reconcile.group.acquire import acquire
from sg_operator.reconcile.group.publish import publish
from sg_operator.reconcile.outcome import INTERRUPTIONS, Outcome
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.status_writer import StatusWriter


async def enforce(scope: Scope, writer: StatusWriter) -> Outcome:
    """Reconcile a SecurityGroup: find, create or adopt its group, and make it match the spec."""
    choice, outcome = await read_choice(scope, scope.status), Outcome()
    if choice.action in (Action.CREATE, Action.ADOPT) and not scope.request.only_observes:
        choice, outcome = await acquire(scope, writer, choice)
    return await converge(scope, writer, choice, outcome)


async def converge(scope: Scope, writer: StatusWriter, choice: Choice, *before: Outcome) -> Outcome:
    """Plan and apply the chosen group, publish its ID, and store the status.

    What was done, here and in the outcomes `before`, is returned even if status cannot be stored.
    """
    outcome = sum(before, Outcome())
    try:
        await writer.record_choice(choice)
        plan, applied = await plan_and_apply(scope, writer, choice)
        outcome += applied
        if outcome.interruptions:
            return outcome
        outcome += Outcome(problems=tuple(problems_of(plan)))
        outcome += await publish(scope, writer, outcome.problems)
        if not is_only_lag(scope, writer, outcome):
            now, wrote = scope.context.clock.now(), bool(outcome.changes)
            status = derive_status(plan, writer.status, outcome.problems, now, wrote)
            outcome += Outcome(events=await writer.finish(status))
    except INTERRUPTIONS as error:
        outcome += Outcome(interruptions=(error,))
    return outcome
