"""Apply a plan for an object of either kind, and say what was done and why."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace

from more_itertools import map_reduce, partition

from sg_operator.ec2 import audit
from sg_operator.ec2.audit import Part
from sg_operator.ec2.gate import writing_only_while
from sg_operator.gather.plan import read_plan
from sg_operator.kube.events import Event
from sg_operator.model.base.problem import Problem, Reason, some_of
from sg_operator.model.desired import Desired
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.group.planner import plan_group
from sg_operator.model.group.status import repairs_drift
from sg_operator.model.plan import Change, ChangeKind
from sg_operator.model.stored.history import History
from sg_operator.model.stored.salvage import UnreadableStatus
from sg_operator.model.stored.status import CutState
from sg_operator.reconcile.brake import Wanted
from sg_operator.reconcile.outcome import INTERRUPTIONS, Outcome, Trigger, goal_moved
from sg_operator.reconcile.rules.apply import apply_rules
from sg_operator.reconcile.rules.sets import confirm_sets
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.status_writer import StatusWriter
from sg_operator.reconcile.tags import apply_tags


async def plan_and_apply(
    scope: Scope, writer: StatusWriter, choice: Choice, leaving: Desired | None = None
) -> tuple[GroupPlan, Outcome]:
    """Return what is left of the plan, and what was done. Observe stops at the plan."""
    async with scope.context.turn_on(choice.group.id if choice.group else None):
        plan, outcome = await read_plan(scope, choice, leaving), Outcome()
        if plan.action is Action.USE and scope.context.settings.removal_budget:
            plan, outcome = await _brake(scope, writer, plan)
        if plan.action in (Action.USE, Action.EXPIRE) and not scope.request.only_observes:
            with writing_only_while(_peers_still_go(scope, plan)):
                plan, applied = await _apply(scope, writer, plan)
            outcome += applied
    if plan.expiring and not (plan.is_empty or scope.request.only_observes):
        plan, outcome = await _expire(scope, writer, plan)
    return plan, outcome + Outcome(held=len(plan.held), due_in=_timers(plan))


async def expire_before_retaining(scope: Scope, writer: StatusWriter) -> Outcome:
    """Remove the rules whose time has passed, which nothing would once they have no owner."""
    status = writer.status
    if not (History(status).ended_ids(scope.request.now) or status.overdue_rule_count):
        return Outcome()
    retaining = Problem(
        Reason.DELETION_BLOCKED, "Its expired rules go before the rest is retained."
    )
    plan, outcome = await plan_and_apply(scope, writer, Choice.refusal(status, retaining))
    was_read = list(plan.snapshot.choice.problems) == [retaining]
    is_done = all(left.action is Action.EXPIRE and not left.rules.remove for left in plan.expiring)
    problems = () if was_read and is_done else (*outcome.problems, *plan.problems())
    return replace(outcome, problems=problems)


def _peers_still_go(scope: Scope, plan: GroupPlan) -> Callable[[], bool]:
    """A rule that is removed because its peer is being deleted stays if that deletion is halted."""
    context = scope.context
    vacancies = context.vacating.among(live.rule.peer.value for live in plan.rules.remove)
    return lambda: all(
        vacancy.is_deleted or context.is_handled_as_before(vacancy.resource)
        for vacancy in vacancies
    )


async def _expire(scope: Scope, writer: StatusWriter, plan: GroupPlan) -> tuple[GroupPlan, Outcome]:
    """Remove what is overdue of a refused object's rules, each group in its turn."""
    left, outcome = [], Outcome()
    for expiring in plan.expiring:
        if expiring.touches_rules:
            expiring, applied = await plan_and_apply(scope, writer, expiring.snapshot.choice)
            outcome += applied
        left.append(expiring)
    return replace(plan, expiring=tuple(left)), outcome


def _timers(plan: GroupPlan) -> tuple[float, ...]:
    """Seconds until the times that `status.nextExpiry` does not show."""
    snapshot = plan.snapshot
    is_unrecorded = snapshot.leaving or isinstance(snapshot.choice.status, UnreadableStatus)
    times = [plan.restore_deadline, plan.next_expiry if is_unrecorded else None]
    return tuple((time - snapshot.now).total_seconds() for time in times if time)


async def judge_cuts(scope: Scope, writer: StatusWriter, wanted: Wanted) -> Outcome:
    """Afterwards, the writer's status says which may be made."""
    brake = scope.context.brake
    outcome = brake.judge(scope.key, wanted, writer.status.group_ids)
    await writer.record_cuts(brake.recorded(scope.key, writer.status))
    return outcome


async def _brake(scope: Scope, writer: StatusWriter, plan: GroupPlan) -> tuple[GroupPlan, Outcome]:
    snapshot, choice = plan.snapshot, plan.snapshot.choice
    cuts = [] if scope.request.only_observes else plan.cuts
    removals = plan.undeclared_ids
    stopped = {key for key, e in choice.status.cut_states.items() if e is CutState.STOPPED}
    # A stale read is no proof that a rule has gone.
    unseen = stopped - {each.id for each in snapshot.rules} if snapshot.may_be_stale else set()
    wanted = Wanted(choice.status.id or "", {each.id: 1 for each in cuts}, removals | unseen)
    outcome = await judge_cuts(scope, writer, wanted)
    if unseen:
        outcome += Outcome(due_in=(scope.context.settings.consistency_window.total_seconds(),))
    if writer.status.cuts == choice.status.cuts:
        return plan, outcome
    verdict = {"cuts": writer.status.cuts, "budget_used_by": writer.status.budget_used_by}
    judged = replace(choice, status=choice.status.but(**verdict))
    return plan_group(replace(snapshot, choice=judged)), outcome


async def _apply(scope: Scope, writer: StatusWriter, plan: GroupPlan) -> tuple[GroupPlan, Outcome]:
    recurrences = scope.context.recurrences
    if fights := recurrences.problems(scope.key):
        if Trigger.SWEEP not in scope.triggers:
            return plan, Outcome(problems=fights)
        scope.context.journals.record(plan.snapshot.choice.status.id or "").forget_additions()
        plan = await read_plan(scope, plan.snapshot.choice, plan.snapshot.leaving)
    await confirm_sets(scope, plan)
    drift = _is_drift(scope, plan)
    heard = scope.context.changed_by
    callers = {part: heard.get((scope.key, part)) if drift else None for part in Part}
    over = (
        each for each in plan.rules.remove if plan.has_expired(each) and plan.was_declared(each)
    )
    expiries = {Change(ChangeKind.REMOVE, str(each.rule)) for each in over}
    if drift or (expiries and expiries.issuperset(plan.changes())):
        cause = audit.Cause.DRIFT if drift else audit.Cause.EXPIRY
        audit.author.set(audit.author.get()._replace(cause=cause))
    audit.blame(callers[Part.RULES])
    plan, outcome = await apply_rules(scope, writer, plan)
    audit.blame(callers[Part.TAGS])
    try:
        plan, tagged = await apply_tags(scope, writer, plan)
    except INTERRUPTIONS as error:
        tagged = Outcome(interruptions=(error,))
    outcome += tagged
    recurrences.count(scope.key, outcome.changes)
    outcome += Outcome(problems=recurrences.problems(scope.key))
    for part in set(map(_part_of, outcome.changes)) if plan.is_empty else ():
        if heard.get((scope.key, part)) == callers[part]:
            heard.pop((scope.key, part), None)  # the next drift may be someone else's
    return plan, outcome + _report(outcome.changes, expiries, drift, callers)


def _part_of(change: Change) -> Part:
    return Part.TAGS if change.kind in (ChangeKind.TAG, ChangeKind.UNTAG) else Part.RULES


def _report(
    made: Sequence[Change],
    expiries: Container[Change],
    drift: bool,
    callers: Mapping[Part, str | None],
) -> Outcome:
    others, expired = map(list, partition(expiries.__contains__, made))
    to_rules = Part.RULES in map(_part_of, others)
    reason = "DriftRepaired" if drift else "RulesChanged" if to_rules else "TagsChanged"
    events = [Event("RuleExpired", some_of(expired, limit=10))] if expired else []
    for caller, changes in map_reduce(others, lambda each: callers[_part_of(each)]).items():
        blame = f"Changed by {caller}: " if caller else ""  # first, since long events are cut
        events.append(Event(reason, blame + some_of(changes, limit=10)))
    repaired = drift and bool(others)
    return Outcome(events=tuple(events), expired=len(expired), repaired_drift=repaired)


def _is_drift(scope: Scope, plan: GroupPlan) -> bool:
    is_winding_up = plan.snapshot.leaving or plan.action is Action.EXPIRE
    if goal_moved(scope.triggers) or scope.request.resource.deleting or is_winding_up:
        return False
    # A rule for a peer that is being deleted was dropped by this operator, in a try that failed.
    peers = (scope.context.store.owner_of(each.rule.peer.value) for each in plan.rules.add)
    return repairs_drift(plan) and not any(peer and peer.deleting for peer in peers)


def is_only_lag(scope: Scope, writer: StatusWriter, outcome: Outcome) -> bool:
    """A read that may be stale is no ground to take back an earlier Ready."""
    resource, status = scope.request.resource, writer.status
    unchanged = status == resource.status and not (outcome.changes or resource.deleting)
    doubts = [each.inconclusive for each in outcome.problems]
    return resource.is_ready and unchanged and bool(doubts) and all(doubts)
