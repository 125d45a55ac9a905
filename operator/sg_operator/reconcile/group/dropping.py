"""Drop the rules that refer to a group that is going, along with those to others that are."""

import asyncio

from sg_operator.ec2.errors import AwsError
from sg_operator.ec2.urgency import at_most_as_patient_as
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.plan import Change, ChangeKind
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.group.blockers import Blockers
from sg_operator.reconcile.outcome import Outcome
from sg_operator.reconcile.rules.edits import Edits
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.vacating import Droppable, Vacancy

_REFERRERS_PER_CHECK = 5  # of whether an interface has taken the group meanwhile
_CHECK_PATIENCE = 0.1  # seconds; it is waited for many times
_HEAD_START = 0.5  # seconds, for the checks of its companions to be answered too


def companions(scope: Scope, group: LiveGroup, blockers: Blockers) -> set[Key]:
    """The other objects that are being deleted, and to whose groups the same groups refer."""
    peers = set[str]().union(*(each.referenced_groups for each in blockers.referrers))
    owners = map(scope.context.store.owner_of, peers - {group.id})
    return {each.key for each in owners if each and each.deleting}


async def new_use(scope: Scope, group: LiveGroup) -> Problem | None:
    try:
        with at_most_as_patient_as(_CHECK_PATIENCE):
            return Blockers(await scope.find.interfaces_using(group.id)).problem(group)
    except AwsError as error:
        return error.problem(f"check what uses {group.id}")


async def drop_rules(scope: Scope, group: LiveGroup, vacancy: Vacancy, together: bool) -> Outcome:
    referrers, problems = sorted(vacancy.pending), tuple[Problem, ...]()
    if together:
        await asyncio.sleep(_HEAD_START)
    for index, referrer in enumerate(referrers):
        if index and index % _REFERRERS_PER_CHECK == 0 and (used := await new_use(scope, group)):
            problems = (used,)
        if problems:
            break
        async with scope.context.turn_on(referrer):
            if own := vacancy.pending.get(referrer):
                problems = await _drop_from(scope.context, own)
    return Outcome(tuple(vacancy.dropped), problems)


async def _drop_from(context: Context, own: Droppable) -> tuple[Problem, ...]:
    """A part that fails stays pending, for its own deletion to try and to report."""
    parts = context.vacating.sharing(own)
    edits = Edits(own.ec2, own.group_id)
    await edits.remove([rule for _, part in parts for rule in _left(context, part)])
    made, problems = set(edits.outcome.changes), edits.outcome.problems
    for vacancy, part in parts:
        changes = (Change(ChangeKind.REMOVE, str(each.rule)) for each in part.rules)
        vacancy.dropped += filter(made.__contains__, changes)
        if not (problems and _left(context, part)):
            del vacancy.pending[part.group_id]
    return problems if _left(context, own) else ()


def _left(context: Context, part: Droppable) -> list[LiveRule]:
    """Since they were read, the referrer may have removed or rewritten them, or have gone."""
    journal, forms = context.journals.of(part.group_id), {each.rule for each in part.rules}
    return [] if journal.absent else [e for e in journal.as_written(part.rules) if e.rule in forms]
