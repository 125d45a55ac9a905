"""Drop the rules that refer to a group that is going, along with those to others that are."""

import asyncio

from sg_operator.ec2.errors import AwsError
from sg_operator.ec2.gate import WriteWithdrawnError, writing_only_while
from sg_operator.ec2.urgency import at_most_as_patient_as
from sg_operator.gather.deletion import parties_in, read_deletion
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem, lagging
from sg_operator.model.group.deletion import DeletionPlan, Droppable, Parties, dropper_of
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.plan import Change, ChangeKind
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.rules.edits import Edits
from sg_operator.reconcile.scope import Scope, ec2_of
from sg_operator.reconcile.vacating import Vacancy

_REFERRERS_PER_CHECK = 5  # of whether an interface has taken the group meanwhile
_CHECK_PATIENCE = 0.1  # seconds; it is waited for many times
_HEAD_START = 0.5  # seconds, for the checks of its companions to be answered too


def companions(scope: Scope, plan: DeletionPlan) -> set[Key]:
    """The other objects that are being deleted, and to whose groups the same groups refer."""
    peers = set[str]().union(*(each.referenced_groups for each in plan.referrers))
    owners = map(scope.context.store.owner_of, peers - {plan.group.id})
    return {each.key for each in owners if each and each.deleting}


async def new_use(scope: Scope, group: LiveGroup) -> Problem | None:
    try:
        with at_most_as_patient_as(_CHECK_PATIENCE):
            return DeletionPlan(
                group, interfaces=await scope.find.interfaces_using(group.id)
            ).problem()
    except AwsError as error:
        return error.problem(f"check what uses {group.id}")


async def drop_rules(scope: Scope, vacancy: Vacancy, together: bool) -> tuple[Problem, ...]:
    referrers, problems = sorted(vacancy.pending), tuple[Problem, ...]()
    if together:
        await asyncio.sleep(_HEAD_START)
    for index, referrer in enumerate(referrers):
        is_time = index and index % _REFERRERS_PER_CHECK == 0
        if is_time and (used := await new_use(scope, vacancy.group)):
            problems = (used,)
        if problems:
            break
        async with scope.context.turn_on(referrer):
            while not problems and (own := vacancy.pending.get(referrer)):
                problems = await _drop_from(scope.context, vacancy, own)
    return problems


async def drop_new_rules(scope: Scope, vacancy: Vacancy) -> tuple[Problem, ...]:
    """Referrers add rules until the group is vacated, which is well after they were read."""
    try:
        plan = await read_deletion(scope, vacancy.group)
    except AwsError as error:
        return (error.problem(f"check what uses {vacancy.group.id}"),)
    if problem := plan.problem():
        return (problem,)
    vacancy.take_on(plan.droppable)
    return await drop_rules(scope, vacancy, together=len(scope.context.vacating) > 1)


async def _drop_from(context: Context, asker: Vacancy, own: Droppable) -> tuple[Problem, ...]:
    """A part that fails stays pending, for its own deletion to try and to report.

    If one of the objects changes while the revoke waits, the parts stay pending with no problem.
    """
    parties = parties_in(context.views, own.referrer)
    if objection := _objection(context, parties, asker, own):
        return (objection,)
    ec2 = ec2_of(context, own.dropper)
    parts = [
        (vacancy, part)
        for vacancy, part in context.vacating.parts_in(own.referrer.id)
        if ec2_of(context, part.dropper) is ec2 and not _objection(context, parties, vacancy, part)
    ]
    # A stale read can show a whole shared revoke that a former leader made. Halving that would
    # take two calls for each rule, and the delete finds out if any is left.
    edits = Edits(ec2, own.referrer.id, seeks_missing=len(parts) == 1)
    concerned = [party.resource for party in parties.values()]
    concerned += [vacancy.resource for vacancy, _ in parts]
    is_withdrawn = False
    try:
        with writing_only_while(lambda: all(map(context.is_handled_as_before, concerned))):
            await edits.remove([rule for _, part in parts for rule in _left(context, part)])
    except WriteWithdrawnError:
        is_withdrawn = True
    made, problems = set(edits.outcome.changes), edits.outcome.problems
    for vacancy, part in parts:
        changes = (Change(ChangeKind.REMOVE, str(each.rule)) for each in part.rules)
        vacancy.dropped += filter(made.__contains__, changes)
        if not ((problems or is_withdrawn) and _left(context, part)):
            del vacancy.pending[part.referrer.id]
    return problems if _left(context, own) else ()


def _objection(
    context: Context, parties: Parties, vacancy: Vacancy, part: Droppable
) -> Problem | None:
    """A referrer's turn can come a minute after the checks, so both sides are asked again."""
    left = _left(context, part)
    if left and not dropper_of(parties, part.referrer, vacancy.group, left):
        return lagging(f"The object of {part.referrer.id} changed during this deletion.")
    if not context.is_handled_as_before(vacancy.resource):
        return lagging("The object changed during its deletion.")
    return None


def _left(context: Context, part: Droppable) -> list[LiveRule]:
    """Since they were read, the referrer may have removed or rewritten them, or have gone."""
    journal, forms = context.journals.of(part.referrer.id), {each.rule for each in part.rules}
    return [] if journal.absent else [e for e in journal.as_written(part.rules) if e.rule in forms]
