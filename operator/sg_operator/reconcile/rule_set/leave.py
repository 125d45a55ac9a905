"""Take a rule set's rules back from the groups that it no longer wants them in."""

from typing import NamedTuple

from sg_operator.ec2.errors import AwsError
from sg_operator.gather.plan import read_snapshot
from sg_operator.gather.scope import problem_of
from sg_operator.model.base.problem import Problem, ProblemError, inconclusive_problem, some_of
from sg_operator.model.desired import Desired
from sg_operator.model.group.choose import Action
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.group.problems import problems_of
from sg_operator.model.group.target import on_former_target
from sg_operator.model.live import LiveGroup
from sg_operator.reconcile.applying import judge_cuts, plan_and_apply
from sg_operator.reconcile.brake import WantedCuts
from sg_operator.reconcile.outcome import Outcome
from sg_operator.reconcile.rules.edits import Edits
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.status_writer import StatusWriter


class Cleanup(NamedTuple):
    """The result of taking a rule set's rules out of some groups."""

    outcome: Outcome
    remaining: list[str]  # the groups that may still have its rules
    plans: tuple[GroupPlan, ...] = ()  # what is left to do in the groups that could be read


async def leave_groups(
    scope: Scope, writer: StatusWriter, group_ids: list[str], desired: Desired, retain: bool = False
) -> Cleanup:
    """Remove the rule set's rules from these groups or, with `retain`, only disown them.

    `desired` has no rules. It has the additions that the new target still lacks, which hold the old
    rules in place.
    """
    outcome, remaining, plans = Outcome(), [], []
    for group_id in group_ids:
        try:
            if (group := await scope.find.group(group_id)) is None:
                step = await _confirm_group_is_gone(scope, group_id)
            elif retain:
                step = await _retain(scope, writer, group, desired)
            else:
                plan, step = await _remove(scope, writer, group, desired)
                plans.append(plan)
        except (ProblemError, AwsError) as error:
            step = Outcome(problems=(problem_of(error),))
        outcome += step
        # While the new target lacks a rule, it may count on another's in the old one.
        is_needed = step.problems or step.interruptions or desired.unresolved
        remaining += [group_id] if is_needed else []
        is_braked = any(cuts.group_id == group_id for cuts in writer.status.cuts or ())
        if is_braked and not is_needed:  # or its cuts would use up the budget for good
            outcome += await judge_cuts(scope, writer, WantedCuts(group_id, {}))
    return Cleanup(outcome, remaining, tuple(plans))


async def _remove(
    scope: Scope, writer: StatusWriter, group: LiveGroup, desired: Desired
) -> tuple[GroupPlan, Outcome]:
    """Remove the rule set's rules from one group.

    A problem in the outcome means some may remain.
    """
    choice = on_former_target(writer.status, group)
    plan, outcome = await plan_and_apply(scope, writer, choice, desired)
    unresolved = {problem.message for problem in desired.problems}  # the new target reports those
    problems = [problem for problem in problems_of(plan) if problem.message not in unresolved]
    if plan.action is Action.USE and not (problems or outcome.problems):
        if own := scope.request.own_among(plan.snapshot.rules):
            problems.append(
                inconclusive_problem(f"{group.id} still has {some_of(live.rule for live in own)}.")
            )
        elif plan.snapshot.may_hide_rules and not (
            scope.request.only_observes or desired.unresolved
        ):
            problems.append(_may_hide_rules(group.id))
    return plan, outcome + Outcome(problems=tuple(problems))


async def _retain(
    scope: Scope, writer: StatusWriter, group: LiveGroup, desired: Desired
) -> Outcome:
    """Take the rule set's ownership tags off its rules in one group, and check the result."""
    edits, choice = Edits(scope.ec2, group.id), on_former_target(writer.status, group)
    async with scope.context.turns.at(group.id):
        snapshot = await read_snapshot(scope, choice, group.account, leaving=desired)
        await edits.retain(scope.request.own_among(snapshot.rules))
        snapshot = await read_snapshot(scope, choice, group.account, snapshot)
    is_unsure = snapshot.may_hide_rules or scope.request.own_among(snapshot.rules)
    return edits.outcome + Outcome(problems=(_may_hide_rules(group.id),) if is_unsure else ())


async def _confirm_group_is_gone(scope: Scope, group_id: str) -> Outcome:
    """For a group that a read did not find: return a problem unless it has surely gone.

    One miss is no proof: the group may be new, or the credentials another account's.
    """
    await scope.check_account(scope.status, afresh=True)
    journal = scope.context.journals.of(group_id)
    if journal.absent:
        return Outcome()
    owner, is_deleting = scope.request.owner, scope.request.resource.deleting
    is_in_doubt = journal.is_incomplete or journal.may_hide_rules_of(owner)
    if journal.made_by(owner) or (is_deleting and is_in_doubt):
        return Outcome(problems=(_may_hide_rules(group_id),))
    if await scope.find.group(group_id) or await scope.find.rules(group_id):
        return Outcome(
            problems=(inconclusive_problem(f"EC2's answers about {group_id} disagree."),)
        )
    return Outcome()


def _may_hide_rules(group_id: str) -> Problem:
    """The problem for a group whose reads may not show a new rule of this object yet."""
    return inconclusive_problem(
        f"{group_id} may have a rule of this object that is too new for EC2's reads. Waiting for it"
        " to show, or for --consistency-window to pass."
    )
