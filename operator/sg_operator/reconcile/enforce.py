"""Make an object's group exist and match its spec."""

from sg_operator.kube.events import Event
from sg_operator.model.declared import Declared
from sg_operator.model.identity import identity_mismatch
from sg_operator.model.live import LiveGroup
from sg_operator.model.observed import with_identity
from sg_operator.model.problem import Problem, ProblemError, Reason
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.create import create
from sg_operator.reconcile.locate import locate
from sg_operator.reconcile.peers import Peers
from sg_operator.reconcile.rules import RuleSync
from sg_operator.reconcile.tags import converge_tags
from sg_operator.reconcile.vpc import referenced_vpc

_MAX_RECURRENCES = 3


async def enforce(attempt: Attempt) -> None:
    resource = attempt.resource
    if (declared := resource.declared) is None:
        raise ProblemError(Problem(Reason.INVALID_SPEC, resource.invalid))
    if declared.warnings and resource.status.observed_generation != resource.generation:
        attempt.events.append(Event("HostBitsCleared", " ".join(declared.warnings), warning=True))

    group = await locate(attempt) or await create(attempt, declared)
    if group.owner != attempt.owner:
        raise ProblemError(_lost_tags(attempt, group))
    await attempt.ensure_finalizer()
    attempt.status = with_identity(attempt.status, group)
    if mismatch := identity_mismatch(declared, group) or await _vpc_moved(attempt, declared, group):
        raise ProblemError(mismatch)
    await converge(attempt, declared, group)


async def converge(attempt: Attempt, declared: Declared, group: LiveGroup) -> None:
    memory = attempt.memory
    try:
        if memory.swept or not _recurring(attempt):
            memory.swept = False
            if _recurring(attempt):
                attempt.context.journals.of(group.id).forget_additions()
            peers = Peers(attempt.context, attempt.resource, declared, group)
            await RuleSync(attempt, group, peers).converge()
            await converge_tags(attempt, declared, group)
    finally:
        memory.times_changed.update(attempt.changes)
        attempt.problems += _recurring(attempt)


async def _vpc_moved(attempt: Attempt, declared: Declared, group: LiveGroup) -> Problem | None:
    try:
        vpc_id = await referenced_vpc(attempt, declared)
    except ProblemError as error:  # the group exists, so its rules need not wait for this
        attempt.problems.append(error.problem)
        return None
    if vpc_id in (None, group.vpc_id):
        return None
    return Problem(
        Reason.IMMUTABLE_FIELD_CHANGED,
        f"spec.vpcRef now gives {vpc_id}, but {group.id} is in {group.vpc_id}. EC2 cannot move a"
        " group: remove spec.vpcRef, or use a new object for a new group.",
    )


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


def _lost_tags(attempt: Attempt, group: LiveGroup) -> Problem:
    now = f"is now tagged as {group.owner}'s" if group.owner else "has lost its ownership tags"
    tags = ", ".join(f"{key}={value}" for key, value in attempt.owner.tags.items())
    return Problem(
        Reason.OWNERSHIP_CONFLICT,
        f"{group.id} {now}, so it is left alone. If it is this object's, tag it {tags}."
        " If not, delete this object: the group stays.",
    )
