"""Remove the rules that refer to a group which is being deleted, so that EC2 can delete it.

A *referrer* is a group that has such rules. Deletions that run together share one revoke call for
each referrer.
"""

import asyncio

from sg_operator.ec2.errors import AwsError
from sg_operator.ec2.gate import WriteWithdrawnError, writing_only_while
from sg_operator.ec2.urgency import max_batch_delay
from sg_operator.gather.deletion import parties_in, read_deletion
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem, inconclusive_problem
from sg_operator.model.group.deletion import DeletionPlan, Droppable, Parties, dropper_of
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.plan import Change, ChangeKind
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.pending_deletions import PendingDeletion
from sg_operator.reconcile.rules.edits import Edits
from sg_operator.reconcile.scope import Scope, ec2_of

_REFERRERS_PER_CHECK = 5  # between two checks that no interface has taken the group
_CHECK_BATCH_DELAY = 0.1  # seconds; short, since one deletion makes many such checks
_WAIT_FOR_RELATED = 0.5  # seconds, for the checks of related deletions to be answered too


def related_deletions(scope: Scope, plan: DeletionPlan) -> set[Key]:
    """The other deleted objects whose groups are referred to by this group's referrers too."""
    peers = set[str]().union(*(referrer.referenced_groups for referrer in plan.referrers))
    owners = map(scope.context.store.owner_of, peers - {plan.group.id})
    return {owner.key for owner in owners if owner and owner.deleting}


async def check_still_unused(scope: Scope, group: LiveGroup) -> Problem | None:
    """Return a problem if a network interface uses the group now, or if that cannot be read."""
    try:
        with max_batch_delay(_CHECK_BATCH_DELAY):
            return DeletionPlan(
                group, interfaces=await scope.find.interfaces_using(group.id)
            ).problem()
    except AwsError as error:
        return error.problem(f"check what uses {group.id}")


async def drop_rules(
    scope: Scope, deletion: PendingDeletion, together: bool
) -> tuple[Problem, ...]:
    """Remove a deletion's pending rules, one referrer at a time, and stop at the first problem.

    With `together`, first wait briefly for other deletions, so that they can share the calls.
    """
    referrers, problems = sorted(deletion.pending), tuple[Problem, ...]()
    if together:
        await asyncio.sleep(_WAIT_FOR_RELATED)
    for index, referrer in enumerate(referrers):
        is_check_due = index and index % _REFERRERS_PER_CHECK == 0
        if is_check_due and (used := await check_still_unused(scope, deletion.group)):
            problems = (used,)
        if problems:
            break
        async with scope.context.turns.at(referrer):
            while not problems and (own := deletion.pending.get(referrer)):
                problems = await _drop_from(scope.context, deletion, own)
    return problems


async def drop_new_rules(scope: Scope, deletion: PendingDeletion) -> tuple[Problem, ...]:
    """Read the referrers again, and remove the rules that they have gained since the first read.

    Referrers add rules until the deletion is pending, which is well after they were read.
    """
    try:
        plan = await read_deletion(scope, deletion.group)
    except AwsError as error:
        return (error.problem(f"check what uses {deletion.group.id}"),)
    if problem := plan.problem():
        return (problem,)
    deletion.add_rules_to_drop(plan.droppable)
    return await drop_rules(scope, deletion, together=len(scope.context.pending_deletions) > 1)


async def _drop_from(
    context: Context, own_deletion: PendingDeletion, own_part: Droppable
) -> tuple[Problem, ...]:
    """Remove one referrer's rules to this group and, in the same call, to other deleted groups.

    Return the problems only if some of `own_part` is left. Another deletion's part that fails stays
    pending, for that deletion to try and to report. If one of the objects changes while the revoke
    waits, the parts stay pending with no problem.
    """
    parties = parties_in(context.views, own_part.referrer)
    if objection := _changed_since_deletion_began(context, parties, own_deletion, own_part):
        return (objection,)
    ec2 = ec2_of(context, own_part.dropper)
    parts = [
        (deletion, part)
        for deletion, part in context.pending_deletions.parts_in(own_part.referrer.id)
        if ec2_of(context, part.dropper) is ec2
        and not _changed_since_deletion_began(context, parties, deletion, part)
    ]
    # A stale read can show a whole shared revoke that a former leader made. Halving that would
    # take two calls for each rule, and the delete finds out if any is left.
    edits = Edits(ec2, own_part.referrer.id, seeks_missing=len(parts) == 1)
    concerned = [party.resource for party in parties.values()]
    concerned += [deletion.resource for deletion, _ in parts]
    is_withdrawn = False
    try:
        with writing_only_while(lambda: all(map(context.has_same_lifecycle, concerned))):
            await edits.remove(
                [rule for _, part in parts for rule in _remaining_rules(context, part)]
            )
    except WriteWithdrawnError:
        is_withdrawn = True
    made, problems = set(edits.outcome.changes), edits.outcome.problems
    for deletion, part in parts:
        changes = (Change(ChangeKind.REMOVE, str(live.rule)) for live in part.rules)
        deletion.dropped += filter(made.__contains__, changes)
        if not ((problems or is_withdrawn) and _remaining_rules(context, part)):
            del deletion.pending[part.referrer.id]
    return problems if _remaining_rules(context, own_part) else ()


def _changed_since_deletion_began(
    context: Context, parties: Parties, deletion: PendingDeletion, part: Droppable
) -> Problem | None:
    """Why these rules may no longer be dropped, if the referrer or the deleted object changed.

    A referrer's turn can come a minute after the checks, so both sides are checked again.
    """
    remaining = _remaining_rules(context, part)
    if remaining and not dropper_of(parties, part.referrer, deletion.group, remaining):
        return inconclusive_problem(
            f"The object of {part.referrer.id} changed during this deletion."
        )
    if not context.has_same_lifecycle(deletion.resource):
        return inconclusive_problem("The object changed during its deletion.")
    return None


def _remaining_rules(context: Context, part: Droppable) -> list[LiveRule]:
    """The rules of `part` that are still to be removed, according to the journal.

    Since they were read, the referrer may have removed or rewritten them, or have gone.
    """
    journal, forms = context.journals.of(part.referrer.id), {live.rule for live in part.rules}
    return (
        []
        if journal.absent
        else [live for live in journal.as_written(part.rules) if live.rule in forms]
    )
