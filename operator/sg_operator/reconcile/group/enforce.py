"""Make an object's group exist and match its spec."""

from sg_operator.model.base.problem import Problem, ProblemError, Reason
from sg_operator.model.declared import Declared
from sg_operator.model.group.identity import identity_mismatch
from sg_operator.model.group.status import with_identity
from sg_operator.model.live import LiveGroup
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.group.adopt import adopt, adoptable
from sg_operator.reconcile.group.create import create, intent_in_doubt
from sg_operator.reconcile.group.locate import locate, lost_tags
from sg_operator.reconcile.group.observe import observe, observe_absence, tag_warnings
from sg_operator.reconcile.group.permission import (
    check_class,
    class_mismatch,
    join_class,
    wants_another_class,
)
from sg_operator.reconcile.group.publish import publish
from sg_operator.reconcile.group.tags import converge_tags
from sg_operator.reconcile.group.vpc import vpc_mismatch
from sg_operator.reconcile.rules.apply import RuleSync
from sg_operator.reconcile.rules.peers import Peers

_MAX_RECURRENCES = 3


async def enforce(attempt: Attempt) -> None:
    attempt.status = attempt.status.but(pending_changes=None)  # unless a preview is made
    declared = attempt.permit.with_tags(_checked_spec(attempt))
    with attempt.noting_problems():
        check_class(attempt)
        await _bring_about(attempt, declared)
    await publish(attempt, declared)


async def _bring_about(attempt: Attempt, declared: Declared) -> None:
    observing = attempt.resource.handling.only_observes(attempt.context.settings)

    group = await locate(attempt)
    if group is None:
        if wants_another_class(attempt):
            intent = attempt.status.intent
            moving = Problem(Reason.PROGRESSING, "Moving to another class.")
            raise ProblemError(intent_in_doubt(intent) if intent else moving)
        candidate = await adoptable(attempt, declared)
        if observing and candidate:
            return await observe(attempt, declared, candidate)
        if observing:
            return await observe_absence(attempt, declared)
        if candidate and declared.adopt:
            attempt.warnings += tag_warnings(attempt.context, declared, attempt.status, candidate)
            group = await adopt(attempt, declared.adopt, candidate)
        else:
            group = await create(attempt, declared)

    if group.owner != attempt.owner:
        raise ProblemError(lost_tags(attempt, group))
    join_class(attempt)
    await attempt.ensure_finalizer()
    attempt.status = with_identity(attempt.status, group)
    if problem := (
        class_mismatch(attempt)
        or identity_mismatch(declared, group)
        or await vpc_mismatch(attempt, declared, group)
    ):
        raise ProblemError(problem)
    if observing:
        return await observe(attempt, declared, group)
    await converge(attempt, declared, group)
    if attempt.status.adoption and not attempt.problems:
        attempt.status = attempt.status.but(adoption="Complete")
    return None


def _checked_spec(attempt: Attempt) -> Declared:
    resource = attempt.resource
    errors = [resource.invalid, *map(str, resource.handling.errors_in(attempt.ec2.region))]
    if resource.class_name and not attempt.context.settings.classes:
        errors.append(
            "spec.className: classes are off: remove it, or run the operator with --classes"
        )
    if resource.declared is None or any(errors):
        raise ProblemError(Problem(Reason.INVALID_SPEC, "; ".join(filter(None, errors))))
    return resource.declared


async def converge(attempt: Attempt, declared: Declared, group: LiveGroup) -> None:
    memory = attempt.memory
    try:
        if memory.swept or not _recurring(attempt):
            memory.swept = False
            if _recurring(attempt):
                attempt.context.journals.of(group.id).forget_additions()
            peers = Peers.of(attempt, declared, group)
            await RuleSync(attempt, group, peers, declared.keep).converge()
            await converge_tags(attempt, declared, group)
    finally:
        memory.times_changed.update(attempt.changes)
        attempt.problems += _recurring(attempt)


def _recurring(attempt: Attempt) -> list[Problem]:
    return [
        Problem(
            Reason.NOT_CONVERGING,
            f'The change "{change}" keeps coming back, so it is tried once a sweep.'
            " Find what else writes to this group, in CloudTrail, and stop it.",
        )
        for change, times in attempt.memory.times_changed.items()
        if times >= _MAX_RECURRENCES
    ]
