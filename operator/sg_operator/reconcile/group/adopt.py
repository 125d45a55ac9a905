"""Take over a group that exists. That writes three tags, and no rule."""

from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.kube.events import Event
from sg_operator.model.base.problem import ProblemError, lagging
from sg_operator.model.declared import Adoption, Declared
from sg_operator.model.group.identity import identity_mismatch
from sg_operator.model.group.status import without_previewed_group
from sg_operator.model.live import LiveGroup, Owner
from sg_operator.model.policy.permit import violation
from sg_operator.model.stored.status import Intent
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.clock import monotonic
from sg_operator.reconcile.group.create import intent_in_doubt, new_identity
from sg_operator.reconcile.group.locate import attach, recorded_group
from sg_operator.reconcile.group.permission import join_class
from sg_operator.reconcile.group.vpc import vpc_mismatch


async def adoptable(attempt: Attempt, declared: Declared) -> LiveGroup | None:
    """The group that the spec may take over. None means that one is to be created."""
    if declared.adopt and (ban := attempt.permit.adoption_ban):
        attempt.status = without_previewed_group(attempt.status)
        raise ProblemError(violation(ban))
    group = await _find(attempt, declared, declared.adopt) if declared.adopt else None
    if group is None or declared.adopt is None:
        attempt.status = without_previewed_group(attempt.status)
        if declared.adopt and declared.adopt.group_id:
            raise ProblemError(declared.adopt.not_found(attempt.ec2.region))
        return None
    ban = attempt.permit.in_vpc(group.vpc_id).ban
    if problem := (
        (violation(ban) if ban else None)
        or declared.adopt.conflict(group.id, _holder(attempt, group), attempt.owner)
        or identity_mismatch(declared, group)
        or await vpc_mismatch(attempt, declared, group)
    ):
        attempt.status = without_previewed_group(attempt.status)
        raise ProblemError(problem)
    return group


async def adopt(attempt: Attempt, adoption: Adoption, group: LiveGroup) -> LiveGroup:
    """Return the group as read afterwards. Tags have no compare-and-swap: another may have won."""
    context, earlier = attempt.context, attempt.status.intent
    if earlier and earlier.group_id != group.id and group.owner != attempt.owner:
        raise ProblemError(intent_in_doubt(earlier))
    join_class(attempt)
    await attempt.ensure_finalizer()
    intent = earlier or Intent(
        account=group.account,
        region=attempt.ec2.region,
        vpc_id=group.vpc_id,
        name=group.name,
        group_id=group.id,
        time=context.clock.stamp(),
    )
    attempt.status = attempt.status.but(intent=intent)
    attempt.show_progress(f"Adopting {group.id}.")
    await attempt.save_if_unedited()

    # No await lies between this check and the claim, so of two objects here only one gets past.
    journal = context.journals.of(group.id)
    if problem := adoption.conflict(group.id, _holder(attempt, group), attempt.owner):
        attempt.status = attempt.status.but(intent=earlier)
        raise ProblemError(problem)
    journal.claimed(attempt.owner, adoption.previous)
    try:
        await attempt.ec2.write.put_tags(group.id, attempt.owner.tags)
    except AwsError as error:
        if error.fault is Fault.IN_DOUBT:
            attempt.memory.intent_in_doubt_at = monotonic()
        elif earlier is None:
            journal.claimed(None)
            attempt.status = attempt.status.but(intent=None)
        raise ProblemError(error.problem(f"adopt {group.id}")) from error
    attempt.memory.intent_in_doubt_at = monotonic()  # until the ID is safely stored
    attempt.events.append(Event("Adopted", f'Adopted {group.id} ("{group.name}").'))
    await attach(attempt, group)
    if current := await recorded_group(attempt, group.id):
        return current
    raise ProblemError(lagging(f"{group.id} was deleted as soon as it was adopted."))


async def _find(attempt: Attempt, declared: Declared, adoption: Adoption) -> LiveGroup | None:
    find = attempt.ec2.find
    if adoption.group_id:
        group = await find.group(adoption.group_id)
    else:
        group = await find.group_named(*await new_identity(attempt, declared))
    if group is None or (journal := attempt.context.journals.of(group.id)).absent:
        return None
    return journal.group(group)


def _holder(attempt: Attempt, group: LiveGroup) -> Owner | None:
    return attempt.context.journals.of(group.id).claimant or group.owner
