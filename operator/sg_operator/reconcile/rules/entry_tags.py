"""Apply a plan's changes to the tags of rules that stay. It comes after every change to a rule."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from more_itertools import map_reduce

from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.ec2.gate import WriteWithdrawnError
from sg_operator.model.base.problem import inconclusive_problem, some_of
from sg_operator.model.group.entry_tags import TagEdit
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import LiveRule
from sg_operator.reconcile.outcome import Outcome
from sg_operator.reconcile.rules.edits import Edits
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.status_writer import StatusWriter

# Every entry may need calls of its own, and no expiry or later edit may wait for them all.
_MAX_STEPS = 50
_MAX_FAILURES = 3


async def apply_tag_edits(
    scope: Scope, writer: StatusWriter, plan: GroupPlan
) -> tuple[GroupPlan, Outcome]:
    """Remove and set rules' tags. Return what is left of the plan, and what was done."""
    group, due = plan.snapshot.choice.group, [edit for edit in plan.tag_edits if edit]
    if not (group and due):
        return plan, Outcome()
    await writer.record_rule_tag_keys({edit.live.rule: dict(edit.put) for edit in due})
    edits, steps = Edits(scope.ec2, group.id), [*_steps(due)]
    done: list[TagEdit] = []
    outcome = Outcome()
    try:
        for step in steps[:_MAX_STEPS]:
            has_expiry_come = plan.next_expiry and plan.next_expiry <= scope.context.clock.now()
            if has_expiry_come or len(edits.outcome.problems) >= _MAX_FAILURES:
                break
            done += await _send(scope, edits, step)
    except WriteWithdrawnError as error:
        outcome += Outcome(problems=(error.problem,))
    writer.forget_rule_tag_keys({edit.live.rule: edit.remove for edit in done if edit.remove})
    outcome += edits.outcome + Outcome(tuple(change for edit in done for change in edit.changes()))
    if outcome.problems:
        return plan, outcome
    if len(done) < sum(map(len, steps)):
        waiting = inconclusive_problem("The tags of some rules are still to be changed.")
        return plan, outcome + Outcome(problems=(waiting,), due_in=(0,) if done else ())
    find, edited = scope.ec2.find, {edit.live.id for edit in done}
    with suppress(AwsError):  # once a read shows the tags, the journal stops hiding drift in them
        if not (find.with_shared_read(group.id) and await find.confirm(group.id, edited)):
            await find.rules(group.id)
    left = (TagEdit(edit.live, no_room=edit.no_room) for edit in plan.tag_edits if edit.no_room)
    return replace(plan, tag_edits=tuple(left)), outcome


def _steps(edits: Sequence[TagEdit]) -> Iterator[list[TagEdit]]:
    """Split edits into those that can share a call. Removals go first, since they make room."""
    removals = (TagEdit(edit.live, remove=edit.remove) for edit in edits)
    puts = (TagEdit(edit.live, edit.put) for edit in edits)
    for parts in (removals, puts):
        yield from map_reduce(filter(None, parts), lambda edit: edit[1:]).values()


async def _send(scope: Scope, edits: Edits, step: Sequence[TagEdit]) -> list[TagEdit]:
    """Make one change to the tags of several rules, and return the edits that succeeded."""
    (_, put, remove, _), rules = step[0], [edit.live for edit in step]
    if put:
        send = partial(scope.ec2.write.put_rule_tags, tags=dict(put))
        done = await edits.send_in_batches(f"set the tags {some_of(dict(put))} on", rules, send)
    else:
        verb = f"remove the tags {some_of(remove)} from"
        done = await edits.send_in_batches(verb, rules, partial(_remove, scope, remove))
    return [step[0]._replace(live=live) for live in done]


async def _remove(
    scope: Scope, keys: Sequence[str], group_id: str, rules: Sequence[LiveRule]
) -> None:
    """Remove some tags. A denial is no failure if no rule shows them, as after a denied write."""
    try:
        await scope.ec2.write.remove_rule_tags(group_id, rules, keys)
    except AwsError as error:
        if error.fault is not Fault.DENIED or any(
            k in keys for live in rules for k, _ in live.tags
        ):
            raise
