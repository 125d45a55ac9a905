"""Apply the plan of a SecurityGroup or a rule set, and report what was done and why."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from more_itertools import map_reduce, partition

from sg_operator.ec2 import audit
from sg_operator.ec2.audit import Part
from sg_operator.ec2.gate import writing_only_while
from sg_operator.gather.plan import read_plan
from sg_operator.kube.events import Event
from sg_operator.model.base.problem import Problem, Reason, some_of
from sg_operator.model.desired import Desired
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.naming import names_of_peers
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.group.planner import plan_group
from sg_operator.model.group.problems import problems_of
from sg_operator.model.group.status import repairs_drift
from sg_operator.model.live_index import By, values_in
from sg_operator.model.plan import Change, ChangeKind
from sg_operator.model.stored.history import History
from sg_operator.model.stored.salvage import UnreadableStatus
from sg_operator.model.stored.status import CutState, Status
from sg_operator.reconcile.brake import WantedCuts
from sg_operator.reconcile.outcome import INTERRUPTIONS, Outcome, Trigger, desired_state_changed
from sg_operator.reconcile.rules.apply import apply_rules
from sg_operator.reconcile.rules.entry_tags import apply_tag_edits
from sg_operator.reconcile.rules.max_rules import apply_max_rules
from sg_operator.reconcile.rules.sets import confirm_sets
from sg_operator.reconcile.rules.takeover import take_over_rules
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.shared_read import plan_in_turn
from sg_operator.reconcile.status_writer import StatusWriter
from sg_operator.reconcile.tags import apply_tags


async def plan_and_apply(
    scope: Scope, writer: StatusWriter, choice: Choice, leaving: Desired | None = None
) -> tuple[GroupPlan, Outcome]:
    """Plan an object's group and apply the plan, in its turn there and subject to the brake.

    Return what is left of the plan, and what was done. An object that only observes is planned, and
    nothing is applied. `leaving` is given for a target that a rule set is leaving, and replaces the
    rules of its spec.
    """
    group_id, outcome = choice.group.id if choice.group else None, Outcome()
    async with scope.context.turns.at(group_id):
        plan = await plan_in_turn(scope, group_id, lambda view: read_plan(view, choice, leaving))
        if plan.snapshot.to_take and not scope.request.only_observes:
            plan, outcome = await take_over_rules(scope, writer, plan)
        if plan.action is Action.USE and scope.context.settings.removal_budget:
            plan, judged = await _apply_brake(scope, writer, plan)
            outcome += judged
        if plan.action in (Action.USE, Action.EXPIRE) and not scope.request.only_observes:
            with writing_only_while(_check_for_halted_deletions(scope, plan)):
                plan, applied = await _apply_plan(scope, writer, plan)
            outcome += applied
    if plan.expiring and not (plan.is_empty or scope.request.only_observes):
        plan, outcome = await _expire_refused_rules(scope, writer, plan)
    return plan, outcome + Outcome(held=len(plan.held), due_in=_timer_delays(plan))


async def expire_before_retaining(scope: Scope, writer: StatusWriter) -> Outcome:
    """Remove an object's expired rules before its deletion leaves the others in EC2.

    Nothing would remove them once they have no owner. The object is planned as if it were refused,
    since such a plan removes only what has expired. A problem in the outcome means that the
    deletion must wait.
    """
    status = writer.status
    if not (History(status).ended_ids(scope.request.now) or status.overdue_rule_count):
        return Outcome()
    retaining = Problem(
        Reason.DELETION_BLOCKED, "Its expired rules go before the rest is retained."
    )
    plan, outcome = await plan_and_apply(scope, writer, Choice.refusal(status, retaining))
    was_read = list(plan.snapshot.choice.problems) == [retaining]
    is_done = all(
        remaining_plan.action is Action.EXPIRE and not remaining_plan.rules.remove
        for remaining_plan in plan.expiring
    )
    problems = () if was_read and is_done else (*outcome.problems, *problems_of(plan))
    return replace(outcome, problems=problems)


def _check_for_halted_deletions(scope: Scope, plan: GroupPlan) -> Callable[[], bool]:
    """Return a check that the peers whose rules this plan removes are still being deleted.

    A rule that is removed because its peer is being deleted must stay if that deletion is halted.
    """
    context = scope.context
    deletions = context.pending_deletions.among(live.rule.peer.value for live in plan.rules.remove)
    return lambda: all(
        deletion.is_deleted or context.has_same_lifecycle(deletion.resource)
        for deletion in deletions
    )


async def _expire_refused_rules(
    scope: Scope, writer: StatusWriter, plan: GroupPlan
) -> tuple[GroupPlan, Outcome]:
    """Remove the expired rules of a refused object, one group at a time."""
    remaining_plans, outcome = [], Outcome()
    for expiring in plan.expiring:
        if expiring.touches_rules:
            expiring, applied = await plan_and_apply(scope, writer, expiring.snapshot.choice)
            outcome += applied
        remaining_plans.append(expiring)
    return replace(plan, expiring=tuple(remaining_plans)), outcome


def _timer_delays(plan: GroupPlan) -> tuple[float, ...]:
    """Seconds until each time at which the plan needs a reconcile, and which status lacks.

    The controller sets its own timer for `status.nextExpiry`.
    """
    snapshot = plan.snapshot
    is_unrecorded = snapshot.leaving or isinstance(snapshot.choice.status, UnreadableStatus)
    times = [plan.restore_deadline, plan.next_expiry if is_unrecorded else None]
    return tuple((time - snapshot.now).total_seconds() for time in times if time)


def retained_event(message: str, status: Status, now: datetime) -> Event:
    """The event for a retention: a warning if temporary rules stay, with nothing to end them."""
    running = [shown for shown in status.rules or () if shown.expires_at and shown.expires_at > now]
    if running:
        rules = some_of(shown.rule for shown in running)
        message += f" These no longer expire, so revoke them or declare them again: {rules}."
    return Event("Retained", message, warning=bool(running))


async def judge_cuts(scope: Scope, writer: StatusWriter, wanted: WantedCuts) -> Outcome:
    """Have the brake judge an object's cuts in one group, and record its verdict.

    Afterwards, the writer's status says which of the cuts may be made.
    """
    brake = scope.context.brake
    outcome = brake.judge(scope.key, wanted, writer.status.group_ids)
    await writer.record_cuts(brake.with_recorded_cuts(scope.key, writer.status))
    return outcome


async def _apply_brake(
    scope: Scope, writer: StatusWriter, plan: GroupPlan
) -> tuple[GroupPlan, Outcome]:
    """Have the brake judge the plan's cuts, and plan again if that changes their recorded state."""
    snapshot, choice = plan.snapshot, plan.snapshot.choice
    cuts = [] if scope.request.only_observes else plan.cuts
    removals = plan.undeclared_ids
    stopped = {key for key, state in choice.status.cut_states.items() if state is CutState.STOPPED}
    # A stale read is no proof that a rule has gone.
    unseen = (
        stopped.difference(values_in(snapshot.rules, By.ID)) if snapshot.may_be_stale else set()
    )
    wanted = WantedCuts(choice.status.id or "", {live.id: 1 for live in cuts}, removals | unseen)
    outcome = await judge_cuts(scope, writer, wanted)
    if unseen:
        outcome += Outcome(due_in=(scope.context.settings.consistency_window.total_seconds(),))
    if writer.status.cuts == choice.status.cuts:
        return plan, outcome
    verdict = {"cuts": writer.status.cuts, "budget_used_by": writer.status.budget_used_by}
    judged = replace(choice, status=choice.status.but(**verdict))
    return plan_group(replace(snapshot, choice=judged)), outcome


async def _apply_plan(
    scope: Scope, writer: StatusWriter, plan: GroupPlan
) -> tuple[GroupPlan, Outcome]:
    """Write the plan's rules and then its tags, and return what is left and what was done.

    The writes are logged with their cause and, for drift, with the caller who made it. An object
    whose changes keep being undone is written to only when a sweep has queued it.
    """
    recurrences = scope.context.recurrences
    if recurring := recurrences.problems(scope.key):
        if Trigger.SWEEP not in scope.triggers:
            return plan, Outcome(problems=recurring)
        scope.context.journals.record(plan.snapshot.choice.status.id or "").forget_additions()
        plan = await read_plan(scope, plan.snapshot.choice, plan.snapshot.leaving)
    await confirm_sets(scope, plan)
    is_drift = _is_drift(scope, plan)
    changed_by = scope.context.changed_by
    callers = {part: changed_by.get((scope.key, part)) if is_drift else None for part in Part}
    expired = (
        live for live in plan.rules.remove if plan.has_expired(live) and plan.was_declared(live)
    )
    expiries = {Change(ChangeKind.REMOVE, str(live.rule)) for live in expired}
    if is_drift or (expiries and expiries.issuperset(plan.changes())):
        cause = audit.Cause.DRIFT if is_drift else audit.Cause.EXPIRY
        audit.author.set(audit.author.get()._replace(cause=cause))
    audit.set_changed_by(callers[Part.RULES])
    first = plan  # only it knows the peers of the rules that go
    outcome = Outcome()
    if raises_limit := bool(plan.max_rules and plan.max_rules.goes_first):
        plan, outcome = await apply_max_rules(scope, writer, plan)
    plan, applied = await apply_rules(scope, writer, plan)
    outcome += applied
    try:
        if not raises_limit:
            plan, lowered = await apply_max_rules(scope, writer, plan)
            outcome += lowered
        audit.set_changed_by(callers[Part.TAGS])
        for apply in (apply_tags, apply_tag_edits):
            plan, tagged = await apply(scope, writer, plan)
            outcome += tagged
    except INTERRUPTIONS as error:
        outcome += Outcome(interruptions=(error,))
    recurrences.count(scope.key, outcome.changes)
    outcome += Outcome(problems=recurrences.problems(scope.key))
    for part in set(map(_part_of, outcome.changes)) if plan.is_empty else ():
        if changed_by.get((scope.key, part)) == callers[part]:
            changed_by.pop((scope.key, part), None)  # the next drift may be someone else's
    report = _report_changes(outcome.changes, expiries, is_drift, callers)
    if report.events:
        report = report.with_named_peers((names_of_peers(first) | names_of_peers(plan)).get)
    return plan, outcome + report


def _part_of(change: Change) -> Part:
    """Whether a change is to tags or to rules."""
    return Part.TAGS if change.kind in (ChangeKind.TAG, ChangeKind.UNTAG) else Part.RULES


def _report_changes(
    made: Sequence[Change],
    expiries: Container[Change],
    is_drift: bool,
    callers: Mapping[Part, str | None],
) -> Outcome:
    """Turn the changes that were made into events, and count the expired and repaired ones."""
    others, expired = map(list, partition(expiries.__contains__, made))
    to_rules = Part.RULES in map(_part_of, others)
    reason = "DriftRepaired" if is_drift else "RulesChanged" if to_rules else "TagsChanged"
    events = [Event("RuleExpired", some_of(expired, limit=10))] if expired else []
    for caller, changes in map_reduce(others, lambda change: callers[_part_of(change)]).items():
        prefix = f"Changed by {caller}: " if caller else ""  # first, since long events are cut
        events.append(Event(reason, prefix + some_of(changes, limit=10)))
    repaired = is_drift and bool(others)
    return Outcome(events=tuple(events), expired=len(expired), repaired_drift=repaired)


def _is_drift(scope: Scope, plan: GroupPlan) -> bool:
    """Whether the plan undoes a change made in EC2, as opposed to following a change of spec."""
    only_removes = plan.snapshot.leaving or plan.action is Action.EXPIRE
    if desired_state_changed(scope.triggers) or scope.request.resource.deleting or only_removes:
        return False
    # A rule for a peer that is being deleted was dropped by this operator, in a try that failed.
    peers = (scope.context.store.owner_of(addition.rule.peer.value) for addition in plan.rules.add)
    return repairs_drift(plan) and not any(peer and peer.deleting for peer in peers)


def is_only_lag(scope: Scope, writer: StatusWriter, outcome: Outcome) -> bool:
    """Whether a Ready object's only problems may come from stale reads, and nothing has changed.

    Its status is then left alone: a read that may be stale is no ground to take back Ready.
    """
    resource, status = scope.request.resource, writer.status
    unchanged = status == resource.status and not (outcome.changes or resource.deleting)
    inconclusive = [problem.inconclusive for problem in outcome.problems]
    return resource.is_ready and unchanged and bool(inconclusive) and all(inconclusive)
