"""One reconcile of a SecurityGroup: choose its group, plan it, apply the plan, store the status."""

from collections.abc import Container, Sequence

from more_itertools import partition

from sg_operator.ec2 import audit
from sg_operator.kube.events import Event
from sg_operator.model.base.problem import some_of
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.plan import GroupPlan, plan_group
from sg_operator.model.group.status import derive_status, repairs_drift
from sg_operator.model.plan import Change, ChangeKind
from sg_operator.reconcile.group.acquire import acquire
from sg_operator.reconcile.group.publish import publish
from sg_operator.reconcile.group.read import read_choice, read_snapshot
from sg_operator.reconcile.group.tags import apply_tags
from sg_operator.reconcile.outcome import INTERRUPTIONS, Outcome, Trigger, goal_moved
from sg_operator.reconcile.rules.answers import confirm_sets
from sg_operator.reconcile.rules.apply import apply_rules
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.status_writer import StatusWriter


async def enforce(scope: Scope, writer: StatusWriter) -> Outcome:
    choice, outcome = await read_choice(scope, scope.status), Outcome()
    if choice.action in (Action.CREATE, Action.ADOPT) and not scope.request.only_observes:
        choice, outcome = await acquire(scope, writer, choice)
    return await converge(scope, writer, choice, outcome)


async def converge(scope: Scope, writer: StatusWriter, choice: Choice, *before: Outcome) -> Outcome:
    """What was done, here and `before`, is reported even if status cannot be stored."""
    request, outcome = scope.request, sum(before, Outcome())
    try:
        await writer.record_choice(choice)
        plan = plan_group(await read_snapshot(scope, choice))
        if plan.action is Action.USE and not request.only_observes:
            plan, applied = await _apply(scope, writer, plan)
            outcome += applied
            if outcome.interruptions:
                return outcome
        outcome += Outcome(problems=tuple(plan.problems()), held=len(plan.held))
        outcome += await publish(scope, writer, outcome.problems)
        if not _is_only_lag(scope, writer, outcome):
            now, wrote = scope.context.clock.now(), bool(outcome.changes)
            status = derive_status(plan, writer.status, outcome.problems, now, wrote)
            outcome += Outcome(events=await writer.finish(status))
    except INTERRUPTIONS as error:
        outcome += Outcome(interruptions=(error,))
    return outcome


async def _apply(scope: Scope, writer: StatusWriter, plan: GroupPlan) -> tuple[GroupPlan, Outcome]:
    """Return what is left of the plan, and what was done."""
    recurrences = scope.context.recurrences
    if fights := recurrences.problems(scope.key):
        if Trigger.SWEEP not in scope.triggers:
            return plan, Outcome(problems=fights)
        scope.context.journals.record(plan.snapshot.choice.status.id or "").forget_additions()
        plan = plan_group(await read_snapshot(scope, plan.snapshot.choice))
    await confirm_sets(scope, plan)
    drift = _is_drift(scope, plan)
    over = (each for each in plan.rules.remove if plan.has_expired(each))
    expiries = {Change(ChangeKind.REMOVE, str(each.rule)) for each in over}
    if drift or (expiries and expiries.issuperset(plan.changes())):
        cause = audit.Cause.DRIFT if drift else audit.Cause.EXPIRY
        audit.author.set(audit.author.get()._replace(cause=cause))
    plan, outcome = await apply_rules(scope, writer, plan)
    try:
        plan, tagged = await apply_tags(scope, writer, plan)
    except INTERRUPTIONS as error:
        tagged = Outcome(interruptions=(error,))
    outcome += tagged
    recurrences.count(scope.key, outcome.changes)
    outcome += Outcome(problems=recurrences.problems(scope.key))
    return plan, outcome + _report(outcome.changes, expiries, drift)


def _report(made: Sequence[Change], expiries: Container[Change], drift: bool) -> Outcome:
    others, expired = map(list, partition(expiries.__contains__, made))
    to_rules = any(each.kind.is_to_a_rule for each in others)
    reason = "DriftRepaired" if drift else "RulesChanged" if to_rules else "TagsChanged"
    events = (
        Event(its_reason, some_of(changes, limit=10))
        for its_reason, changes in (("RuleExpired", expired), (reason, others))
        if changes
    )
    repaired = drift and bool(others)
    return Outcome(events=tuple(events), expired=len(expired), repaired_drift=repaired)


def _is_drift(scope: Scope, plan: GroupPlan) -> bool:
    if goal_moved(scope.triggers) or scope.request.resource.deleting:
        return False
    # A rule for a peer that is being deleted was dropped by this operator, in a try that failed.
    peers = (scope.context.store.owner_of(each.rule.peer.value) for each in plan.rules.add)
    return repairs_drift(plan) and not any(peer and peer.deleting for peer in peers)


def _is_only_lag(scope: Scope, writer: StatusWriter, outcome: Outcome) -> bool:
    """A read that may be stale is no ground to take back an earlier Ready."""
    resource, status = scope.request.resource, writer.status
    unchanged = status == resource.status and not (outcome.changes or resource.deleting)
    doubts = [each.inconclusive for each in outcome.problems]
    return resource.is_ready and unchanged and bool(doubts) and all(doubts)
